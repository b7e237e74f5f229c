"""Runs as steps for a person to read, packed so that thousands fit in a page."""

from collections.abc import Iterator
from typing import Any

from wfkit.engine._run import Run
from wfkit.engine._trace import Event, describe

_KINDS = {
    "llm": "model",
    "parse": "reads",
    "write": "sets",
    "gate": "checks",
    "human": "person",
    "decision": "person",
    "exit": "goes",
}


def steps(run: Run) -> Iterator[tuple[int, str, str, str]]:
    """For each event: its number, its node, what kind it is, and what happened."""
    for number, event in enumerate(run.events):
        if event.kind != "enter":
            yield number, event.node, _KINDS.get(event.kind, event.kind), _detail(event)


def _detail(event: Event) -> str:
    data = event.data
    if event.kind == "write" and data["old"] is None:
        return f"{data['key']}: {data['new']!r}"
    return describe(event)


class PackedTraces:
    """Each distinct step once. A prompt is kept without its ticket, so that tickets share it."""

    def __init__(self) -> None:
        self._steps: dict[tuple[str, str, str, int], int] = {}
        self._bodies: dict[tuple[str, ...], int] = {("",): 0}
        self.characters = 0

    def add(self, run: Run, text: str) -> list[int]:
        """The numbers of the run's steps. `text` is its ticket's."""
        numbers = []
        for _, node, kind, detail in steps(run):
            line, _, body = detail.partition("\n")
            step = node, kind, line, self._body(body, text) if body else 0
            if (number := self._steps.get(step)) is None:
                number = self._steps[step] = len(self._steps)
                self.characters += len(line)
            numbers.append(number)
        return numbers

    def _body(self, body: str, text: str) -> int:
        parts = tuple(body.split(text)) if text else (body,)
        if parts not in self._bodies:
            self._bodies[parts] = len(self._bodies)
            self.characters += sum(map(len, parts))
        return self._bodies[parts]

    def as_json(self) -> dict[str, Any]:
        """A step is its node, kind, first line and body. A body's parts are joined by the text."""
        return {"steps": list(self._steps), "bodies": list(self._bodies)}
