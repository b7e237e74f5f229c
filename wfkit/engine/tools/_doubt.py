"""Whether a side effect that failed may have happened all the same."""

from collections import OrderedDict

from wfkit._errors import WfkitError
from wfkit.engine.runtime._attempts import Background, causes


class NotSent(WfkitError):
    """Raise it in a tool to say that its side effect has certainly not happened."""


# The errors of httpx, requests, urllib3, aiohttp, openai and the standard library's clients. They
# are known by name, since wfkit does not import these and they share no base class.
_NOT_TAKEN = {
    "ConnectError", "ConnectTimeout", "PoolTimeout", "ConnectTimeoutError", "NewConnectionError",
    "ClientConnectorError", "ConnectionTimeoutError", "gaierror", "SMTPResponseException",
    "SMTPRecipientsRefused",
}  # fmt: skip
_NO_ANSWER = {
    "TimeoutError", "Timeout", "TimeoutException", "APITimeoutError", "ConnectionError",
    "APIConnectionError", "NetworkError", "ProtocolError", "ChunkedEncodingError", "IncompleteRead",
    "ClientConnectionError", "ClientPayloadError", "SMTPServerDisconnected", "SSLEOFError",
}  # fmt: skip


_overran: OrderedDict[str, list[Background]] = OrderedDict()
"""By idempotency key. Not in a run's record, which is read anew from a store at each resume."""
_MOST_OVERRUNS = 10_000


def add_overruns(key: str, attempts: list[Background]) -> None:
    _overran.setdefault(key, []).extend(attempts)
    if len(_overran) > _MOST_OVERRUNS:
        _overran.popitem(last=False)


def move_overruns(key: str, new_key: str) -> None:
    if attempts := _overran.pop(key, None):
        add_overruns(new_key, attempts)


def overruns(key: str) -> list[Background]:
    """The attempts at a side effect that this process has stopped waiting for."""
    return _overran.get(key, [])


def may_have_happened(error: BaseException, outer: BaseException | None) -> bool:
    """Whether a request timed out or lost its connection, and is not known to be unsent."""
    chain = list(causes(error, outer))
    if any(isinstance(link, NotSent | ConnectionRefusedError) for link in chain):
        return False
    names = {kind.__name__ for link in chain for kind in type(link).__mro__}
    return bool(names & _NO_ANSWER) and not names & _NOT_TAKEN
