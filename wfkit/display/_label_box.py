"""A notebook widget in which a person labels tickets by keyboard."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any
from unicodedata import normalize

import ipywidgets as widgets

from wfkit._errors import WfkitError, counted, listing
from wfkit.display._html import page_html

_SKIP, _BACK = "?", "<"


class LabelBox(widgets.VBox):  # type: ignore[misc]
    """Shows one ticket at a time with all the labels, and nothing that a model said."""

    def __init__(
        self,
        labels: Sequence[str],
        waiting: Callable[[], Mapping[str, str]],
        answer: Callable[[Mapping[str, str | None]], None],
        summary: Callable[[], str],
    ) -> None:
        """`waiting` gives the text of each ticket that is wanted now, by its id."""
        super().__init__(layout={"max_width": "1100px"})
        self._labels, self._waiting, self._answer, self._summary = labels, waiting, answer, summary
        # Where a label is a number itself, numbering the labels would invite slips.
        numbered = not any(label.isdecimal() for label in labels)
        self._numbers = {label: str(n) for n, label in enumerate(labels, 1) if numbered}
        self._answered: list[tuple[str, str]] = []
        self._ticket: tuple[str, str] | None = None
        self._card, self._choices = widgets.HTML(), widgets.HTML()
        # In a text area, Enter is part of the value. A field's own submit event can overtake the
        # last letters that were typed, and so pick another label.
        self._field = widgets.Textarea(
            rows=1, placeholder="Type a label, then Enter", layout={"width": "min(100%, 420px)"}
        )
        self._field.add_class("wfkit-label")
        self._field.observe(self._on_typing, "value")
        self._show_next("")

    def _on_typing(self, change: Any) -> None:
        typed, enter, after = change["new"].partition("\n")
        if not enter:
            self._show_choices(typed)
            return
        self._field.value = ""
        # Keys that followed Enter were pressed before the next ticket was in view.
        if self._ticket and typed.strip() and not after:
            try:
                self._enter(normalize("NFKC", typed).strip(), self._ticket)
            except WfkitError as error:
                self._show_next(str(error))

    def _enter(self, typed: str, ticket: tuple[str, str]) -> None:
        if typed == _BACK:
            if self._answered:
                self._show(self._answered.pop(), "Back one ticket. Answer it again.")
            return
        matches = self._matching(typed)
        if typed != _SKIP and not matches:
            self._show(ticket, f"No label matches {listing([typed])}.")
            return
        label = None if typed == _SKIP else matches[0]
        self._answer({ticket[0]: label})
        self._answered.append(ticket)
        self._show_next("Skipped, which counts as wrong." if label is None else f"Saved: {label}")

    def _matching(self, typed: str) -> list[str]:
        """The labels that hold each typed word, or have that number. The best is first."""
        wanted = _folded(typed)
        if numbered := [label for label, number in self._numbers.items() if number == wanted]:
            return numbered
        if not wanted:
            return [] if typed.strip() else list(self._labels)
        found = [x for x in self._labels if all(word in _folded(x) for word in wanted.split())]
        return sorted(
            found,
            key=lambda x: (x != typed, _folded(x) != wanted, not _folded(x).startswith(wanted)),
        )

    def _show_next(self, news: str) -> None:
        self._show(next(iter(self._waiting().items()), None), news)

    def _show(self, ticket: tuple[str, str] | None, news: str) -> None:
        self._ticket = ticket
        if ticket is None:
            heading, text, self.children = "Done", self._summary(), [self._card]
        else:
            heading = f"{counted(len(self._waiting()), 'ticket')} left in this batch"
            text, self.children = ticket[1], [self._card, self._field, self._choices]
        self._card.value = page_html("label_card.html", heading=heading, text=text, news=news)
        self._show_choices("")

    def _show_choices(self, typed: str) -> None:
        self._choices.value = page_html(
            "label_choices.html",
            labels=self._matching(typed),
            numbers=self._numbers,
            chosen=bool(typed.strip()),
        )

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """With a still picture, for a notebook that is read with no kernel."""
        html = self._card.value + (self._choices.value if self._ticket else "")
        still = {"text/plain": "<LabelBox>", "text/html": html}
        return dict(super()._repr_mimebundle_(**options)) | still


def _folded(text: str) -> str:
    """Without differences of case, character width, underscores or hyphens."""
    spaced = normalize("NFKC", text).casefold().replace("_", " ").replace("-", " ")
    return " ".join(spaced.split())
