"""The ways out of a node. Those that are no Exception pass through a node's `except Exception`."""

from wfkit._errors import InputError, WfkitError
from wfkit.engine.runtime._environment import Question


class Waiting(BaseException):
    """A person is needed."""

    def __init__(self, *questions: Question) -> None:
        self.questions = questions


class DeadlinePassed(BaseException):
    """The run's deadline has passed."""


class Halt(BaseException):
    """The run cannot go on here, through no fault of its own. It is neither failed nor undone."""

    def __init__(self, error: str | InputError) -> None:
        self.error = InputError(error) if isinstance(error, str) else error


class _Halts:
    """Outside the nodes, a halt is an ordinary error."""

    def __enter__(self) -> None: ...

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Halt):
            raise error.error from None


halts = _Halts()


class Rejected(WfkitError):
    """A reviewer did not let a tool run. Catch it to act on the `reason`."""

    reason = ""


class RunBusy(WfkitError):
    """Another thread or process is working on this run."""


class RunExists(InputError):
    """The store already has a run with this id."""


class UndeclaredExit(InputError):
    """A node returned something that is not among its exits."""


def changed(expected: str, recorded: str) -> Halt:
    if expected == recorded:
        recorded += " with other content"
    return Halt(
        f"The workflow has changed since this run began: expected {expected}, recorded {recorded}. "
        "Use the workflow as it was, or fork the run. A node must get times and random values "
        "from ctx.now() or a tool, so that it does the same when it is run again."
    )


def explained(error: BaseException) -> str:
    """An error's message, after its type unless that is one of ours."""
    return str(error) if isinstance(error, WfkitError) else f"{type(error).__name__}: {error}"
