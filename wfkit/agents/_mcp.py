"""The tools of an MCP server, which runs as a child process and is reached over stdio."""

import atexit
import os
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from tempfile import TemporaryFile
from typing import Any, Self

from wfkit._errors import InputError, WfkitError, check_number, printable, require_extra, suggestion
from wfkit.engine.tools._calls import InDoubt
from wfkit.engine.tools._tool import Tool


class McpServer:
    """Starts a server, and has its `.tools` until `close()` or the end of a `with` block.

    command: the program and its arguments. No shell reads it.
    read_only: the tools that change nothing.
    unattended: the tools that change something but need no approval.
    env: variables for the server, which inherits only a few such as PATH and HOME.
    timeout: seconds for starting, and for each call.

    Any other tool is risky. What a server says about its own tools is not trusted.
    """

    def __init__(
        self,
        command: Sequence[str | os.PathLike[str]],
        *,
        read_only: Collection[str] = (),
        unattended: Collection[str] = (),
        env: Mapping[str, str] | None = None,
        timeout: float = 30,
    ) -> None:
        require_extra("McpServer", "mcp", "mcp")
        if isinstance(command, str) or not command:
            raise InputError(
                f'command is a list like ["python", "server.py"], not {command!r:.60}.'
            )
        check_number("timeout", timeout)
        read_only, unattended = ([x] if isinstance(x, str) else x for x in (read_only, unattended))
        self._stack, self._client = ExitStack(), None
        atexit.register(self.close)
        try:
            listed = self._start([str(part) for part in command], env, timeout)
            names = [tool.name for tool in listed]
            for name in (*read_only, *unattended):
                if name not in names:
                    raise InputError(f'The server has no tool "{name}". {suggestion(name, names)}')
        except BaseException:
            self.close()
            raise
        self.tools: list[Tool] = [
            self._tool(tool, tool.name not in read_only, tool.name in unattended, timeout)
            for tool in listed
        ]

    def _start(self, command: list[str], env: Mapping[str, str] | None, timeout: float) -> Any:
        from anyio.from_thread import start_blocking_portal
        from mcp import Client, StdioServerParameters, stdio_client

        # A notebook's stderr is no file that a process could write to.
        log = self._stack.enter_context(TemporaryFile("w+", errors="replace"))  # noqa: SIM115
        server = StdioServerParameters(command=command[0], args=command[1:], env=dict(env or {}))
        self._portal = self._stack.enter_context(start_blocking_portal())
        try:
            client = Client(stdio_client(server, log), read_timeout_seconds=timeout)
            self._client = self._stack.enter_context(
                self._portal.wrap_async_context_manager(client)
            )
            page = self._portal.call(client.list_tools)
            tools, seen = list(page.tools), {None}
            while (cursor := page.next_cursor) not in seen:
                seen.add(cursor)
                page = self._portal.call(lambda: client.list_tools(cursor=cursor))
                tools += page.tools
        except Exception as error:
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            log.seek(0)
            said = printable(log.read()[-500:].strip())
            raise InputError(
                f"{command[0]} did not start as an MCP server: {str(error).rstrip('.')}."
                + (f" It wrote: {said}" if said else "")
            ) from None
        return tools

    def _tool(self, listed: Any, effects: bool, unattended: bool, timeout: float) -> Tool:
        def call(**arguments: Any) -> Any:
            if (client := self._client) is None:
                raise WfkitError(f"The MCP server of {listed.name} has been closed.")
            # The engine's time-out must come first, since it puts a side effect in doubt.
            patience = 2 * timeout
            try:
                result = self._portal.call(client.call_tool, listed.name, arguments, patience)
            except Exception as error:
                raise _failure(error, effects) from error
            return _value(result)

        tool = Tool(
            call,
            effects=effects,
            risky=effects and not unattended,
            timeout=timeout,
            name=re.sub(r"[^A-Za-z0-9_-]", "_", listed.name)[:64],
            description=listed.description or listed.name,
            schema={"properties": {}} | listed.input_schema,
        )
        vars(tool)["_arguments"] = _ServerArguments(tool)
        return tool

    def close(self) -> None:
        """Stop the server."""
        self._client = None
        atexit.unregister(self.close)
        with suppress(Exception):  # One that has died has nothing more to report.
            self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _ServerArguments:
    """Checked against the server's schema here, so that nobody is asked to approve a bad call."""

    def __init__(self, tool: Tool) -> None:
        from jsonschema import Draft202012Validator, validators
        from referencing import Registry

        kind = validators.validator_for(tool.schema, Draft202012Validator)
        # With an empty registry, no address in a schema is fetched.
        self._name, self._validator = tool.name, kind(tool.schema, registry=Registry())

    def checked(self, given: Mapping[str, Any]) -> dict[str, Any]:
        for fault in self._validator.iter_errors(dict(given)):
            place = ".".join(map(str, fault.path))
            where = f"{place}: " if place else ""
            raise InputError(f"{self._name} got bad arguments: {where}{fault.message:.200}.")
        return dict(given)


def _failure(error: Exception, effects: bool) -> Exception:
    """A server that dies during a side effect leaves it in doubt, as a time-out does."""
    from mcp.types import CONNECTION_CLOSED

    if effects and getattr(error, "code", None) == CONNECTION_CLOSED:
        return InDoubt("The MCP server went away during the call.")
    return WfkitError(f"The MCP server failed: {error}")


def _value(result: Any) -> Any:
    parts = (getattr(getattr(p, "resource", p), "text", f"[{p.type}]") for p in result.content)
    text = "\n".join(parts)
    if result.is_error:
        raise WfkitError(text or "The tool failed.")
    if (data := result.structured_content) is None:
        return text
    # Servers wrap a value that is no object, since older clients take only objects.
    return data["result"] if isinstance(data, dict) and list(data) == ["result"] else data
