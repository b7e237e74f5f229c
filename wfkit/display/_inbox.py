"""The reviewer's inbox, as a notebook widget."""

import json
from collections.abc import Callable, Hashable, Mapping, Sequence
from html import escape
from typing import Any, NamedTuple

import ipywidgets as widgets

from wfkit._errors import WfkitError, counted
from wfkit.display._html import page_html

_MOST_CARDS, _MOST_BUTTONS = 10, 6
_WIDE = {"width": "min(100%, 600px)"}
_FRAME = {"border": "1px solid #cbd2d9", "padding": "8px", "margin": "4px 0"}


class Card(NamedTuple):
    """One waiting question, as the inbox shows it."""

    title: str
    question: str
    facts: Mapping[str, str]
    options: Sequence[Any] | None
    arguments: Mapping[str, Any] | None
    """Of a call that waits for approval, as JSON values."""
    answer: Callable[[object], str]
    """Gives an answer, and returns what came of it."""
    key: Hashable


class Inbox(widgets.VBox):  # type: ignore[misc]
    """A notebook widget in which a person answers the runs that wait."""

    def __init__(self, cards: Callable[[], list[Card]]) -> None:
        super().__init__()
        self._cards, self._news, self._heading = cards, widgets.HTML(), widgets.HTML()
        self._boxes: dict[Hashable, Any] = {}
        self._top = widgets.HBox([self._heading, self._button("Refresh", lambda: "")])
        self.refresh()

    def refresh(self) -> None:
        """Read the store again. What is typed into a card that is still open stays."""
        cards = self._cards()
        self._shown = cards[:_MOST_CARDS]
        self._heading.value = f"<b>{counted(len(cards), 'open question')}</b>"
        self._boxes = {c.key: self._boxes.get(c.key) or self._box(c) for c in self._shown}
        self.children = [self._top, self._news, *self._boxes.values()]

    def _button(self, label: str, action: Callable[[], str]) -> Any:
        def clicked(_: object) -> None:
            try:
                news = action()
            except WfkitError as error:
                news = str(error)
            self._news.value = f'<span class="tex2jax_ignore mathjax_ignore">{escape(news)}</span>'
            self.refresh()

        button = widgets.Button(description=label, layout={"width": "auto", "min_width": "90px"})
        button.on_click(clicked)
        return button

    def _box(self, card: Card) -> Any:
        if card.arguments is not None:
            rows = self._approval(card, card.arguments)
        elif card.options and len(card.options) <= _MOST_BUTTONS:
            rows = [[self._option(card, option) for option in card.options]]
        else:
            field = (
                widgets.Dropdown(options=card.options, value=None)
                if card.options
                else widgets.Text()
            )
            send = self._button(
                "Send",
                lambda: (
                    "Give an answer." if field.value in (None, "") else card.answer(field.value)
                ),
            )
            rows = [[field, send]]
        text = widgets.HTML(page_html("card.html", card=card))
        return widgets.VBox([text, *map(widgets.HBox, rows)], layout=_FRAME)

    def _option(self, card: Card, option: object) -> Any:
        return self._button(str(option), lambda: card.answer(option))

    def _approval(self, card: Card, arguments: Mapping[str, Any]) -> list[list[Any]]:
        shown = {
            name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            for name, value in arguments.items()
        }
        style = {"description_width": f"{max(map(len, shown), default=0) + 2}ch"}
        fields = {
            name: widgets.Textarea(text, description=name, rows=1, style=style, layout=_WIDE)
            for name, text in shown.items()
        }
        reason = widgets.Text(placeholder="Reason for rejecting")

        def approve() -> str:
            edits = {}
            for name, field in fields.items():
                if field.value != shown[name]:
                    try:
                        is_text = isinstance(arguments[name], str)
                        edits[name] = field.value if is_text else json.loads(field.value)
                    except ValueError:
                        return f"{name} is no number or JSON value, so nothing was approved."
            return card.answer({"edit": edits} if edits else "approve")

        reject = self._button("Reject", lambda: card.answer({"reject": reason.value}))
        return [
            *([field] for field in fields.values()),
            [self._button("Approve", approve), reject, reason],
        ]

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """With a still picture, for a notebook that is read with no kernel."""
        frame = ";".join(f"{name}:{value}" for name, value in _FRAME.items())
        cards = (
            f'<div style="{frame}">{page_html("card.html", card=c)}</div>' for c in self._shown
        )
        still = {"text/plain": "<Inbox>", "text/html": self._heading.value + "".join(cards)}
        return dict(super()._repr_mimebundle_(**options)) | still
