"""Ready hooks: JSON log lines and OpenTelemetry spans. Neither holds a prompt or a state value."""

import json
import os
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from threading import Lock
from typing import Any, TextIO

from wfkit._errors import InputError, printable, require_extra
from wfkit.engine._state_size import sizes
from wfkit.engine.observe._hooks import Hook, Span
from wfkit.models._protocol import Reply

_OPERATIONS = {
    "run": "invoke_workflow",
    "llm": "chat",
    "tool": "execute_tool",
    "agent": "invoke_agent",
}
_LONGEST_REASON = 1000


def json_log(to: TextIO | str | os.PathLike[str] | None = None) -> Hook:
    """A hook that writes a line for each run, node and call: to a file, a stream or stderr."""
    lock = Lock()
    if isinstance(to, str | os.PathLike):
        to = Path(to).expanduser().absolute()
        try:
            to.touch()
        except OSError as error:
            raise InputError(f"Cannot write the log to {to}: {error.strerror}.") from None

    def log(span: Span) -> None:
        fields = {
            "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "run": span.run_id,
            "node": span.node or None,
            "kind": span.kind,
            "name": span.name,
            "status": span.status,
            "seconds": round(span.seconds, 6),
            "state_bytes": sum(sizes(span.state).values()),
            "error": span.error and type(span.error).__name__,
        }
        if agent := span.data.get("agent"):
            fields["agent"] = agent
        line = json.dumps(fields) + "\n"
        with lock:
            if isinstance(to, str | os.PathLike):
                with Path(to).open("a") as file:
                    file.write(line)
            else:
                print(line, end="", file=to or sys.stderr, flush=True)

    return log


def otel_spans(tracer_provider: Any = None, *, reasons: bool = True) -> Hook:
    """A hook that makes spans in the GenAI conventions, by default with the global provider.

    An agent's reason for a call is the model's own text, and may quote the ticket. With
    `reasons=False` it is left out.
    """
    require_extra("otel_spans", "otel", "opentelemetry")
    from opentelemetry import trace

    tracer = trace.get_tracer("wfkit", tracer_provider=tracer_provider)

    def spans(span: Span) -> Iterator[None]:
        provider, name = _provider(span)
        title = f"{_OPERATIONS.get(span.kind, span.kind)} {name}"
        kind = trace.SpanKind.CLIENT if span.kind == "llm" else trace.SpanKind.INTERNAL
        known = _attributes(span, provider, name)
        if reasons and (reason := span.data.get("reason")):
            known["wfkit.agent.reason"] = printable(" ".join(reason.split())[:_LONGEST_REASON])
        with tracer.start_as_current_span(title, kind=kind, attributes=known) as sent:
            yield
            sent.set_attributes({"wfkit.status": span.status} | _usage(span.result))
            if span.status in ("failed", "max_steps", "interrupted"):
                sent.set_status(trace.StatusCode.ERROR)
                sent.set_attribute(
                    "error.type", type(span.error).__name__ if span.error else "_OTHER"
                )

    return spans


def _provider(span: Span) -> tuple[str, str]:
    """A model's name is "provider:model", or one word for those that are built in."""
    provider, _, name = span.name.partition(":")
    return (provider, name) if span.kind == "llm" and name else ("wfkit", span.name)


def _attributes(span: Span, provider: str, name: str) -> dict[str, str]:
    attributes = {"wfkit.run.id": span.run_id} | ({"wfkit.node": span.node} if span.node else {})
    own = {
        "run": {"workflow.name": name},
        "llm": {"provider.name": provider, "request.model": name},
        "agent": {"agent.name": name},
        "tool": {
            "tool.name": name,
            "tool.type": "function",
            "tool.call.id": span.data.get("key", ""),
        },
    }
    if agent := span.data.get("agent"):
        attributes["gen_ai.agent.name"] = agent
    if span.kind in ("handoff", "agent"):
        attributes |= {"wfkit.agent.from": span.data["agent"], "wfkit.agent.to": name}
    if span.kind in own:
        named = {"operation.name": _OPERATIONS[span.kind]} | own[span.kind]
        attributes |= {f"gen_ai.{key}": value for key, value in named.items()}
    return attributes


def _usage(reply: object) -> dict[str, Any]:
    if not isinstance(reply, Reply):
        return {}
    usage = {
        "gen_ai.response.finish_reasons": [reply.finish_reason],
        "gen_ai.usage.input_tokens": reply.input_tokens,
        "gen_ai.usage.output_tokens": reply.output_tokens,
        "wfkit.cost": reply.cost,
        "wfkit.cached": reply.cached,
    }
    return {key: value for key, value in usage.items() if value is not None}
