"""What models, tools and people answered, so that running a node again asks nothing twice."""

from hashlib import blake2b
from typing import Any, NamedTuple

Slot = tuple[Any, int]
"""A request's key, and how often the run had made that request before."""


class JournalCall(NamedTuple):
    """Identifies one call to a model, a tool or a person within its run."""

    slot: Slot
    place: tuple[int, ...]
    """The step that made it, then the indices that lead to its parallel branch."""
    label: str


def key_of(*request: object) -> str:
    return blake2b(repr(request).encode(), digest_size=12).hexdigest()


class Journal:
    """Results and errors by slot, and not by position, so that different paths can share them."""

    def __init__(self) -> None:
        self.entries: dict[Slot, Any] = {}
        self.seconds: dict[Slot, float] = {}
        self.answers: dict[str, Any] = {}
        """Given by people, by question id, and waiting to be picked up."""

    def key_of_prompt(self, role: str, system: str, user: str) -> Any:
        text = "\0".join(("classify", role, system, user))  # Formatting would give an enum's name.
        return blake2b(text.encode(errors="surrogatepass"), digest_size=12).hexdigest()

    def withdraw(self, question: str) -> None:
        """Forget an answer that cannot be used."""
        del self.answers[question]

    def expect(self, call: JournalCall) -> None:
        """Take note that the run has come to this call."""

    def has_begun(self, slot: Slot) -> bool:
        return slot in self.entries

    def begin(self, call: JournalCall, urgent: bool) -> None:
        """Take note of a call that may never finish. If `urgent`, a side effect follows."""

    def finish(self, call: JournalCall, result: Any, seconds: float) -> None:
        self.entries[call.slot], self.seconds[call.slot] = result, seconds
