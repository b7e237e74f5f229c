"""The reviewer's inbox, as a notebook widget."""

import json
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from html import escape
from math import isfinite
from typing import Any, NamedTuple

import ipywidgets as widgets

from wfkit._errors import InputError, WfkitError, counted
from wfkit.display._html import page_html

_CARDS_ON_A_PAGE, _MOST_BUTTONS = 10, 6
_CHARACTERS_ON_A_LINE, _MOST_LINES = 60, 8
_WIDE = {"width": "min(100%, 600px)"}
_FRAME = {
    "border": "1px solid var(--jp-border-color1, #cbd2d9)",
    "padding": "8px",
    "margin": "4px 0",
}
_ROW = {"min_height": "36px", "align_items": "center"}
"""The controls and the outcome that replaces them are as high, so that no card below moves up."""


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
    takes_other: bool = False
    """Whether an answer outside the options may be typed."""


class _CardBox(widgets.VBox):  # type: ignore[misc]
    """A card with its controls, or once it is answered with its outcome in their place."""

    def __init__(self, card: Card, after_answer: Callable[["_CardBox", str], None]) -> None:
        super().__init__(layout=_FRAME)
        self.card, self.is_open, self._after_answer = card, True, after_answer
        self._fields = _argument_fields(card.arguments or {})
        self._body = [widgets.HTML(page_html("card.html", card=card)), *self._fields.values()]
        self._row = widgets.HBox(self._controls(), layout=_ROW)
        self.children = [*self._body, self._row]

    def show_remark(self, text: str) -> None:
        """Under the controls, which therefore stay where they are."""
        self.children = [*self._body, self._row, _message(text, "warn")]

    def show_outcome(self, text: str) -> None:
        self.is_open = False
        for field in self._fields.values():
            field.disabled = True
        self._row.children = [_message(text, "brand")]
        self.children = [*self._body, self._row]

    def _controls(self) -> list[Any]:
        card = self.card
        if card.arguments is not None:
            reason = widgets.Text(placeholder="Reason for rejecting")
            approve = self._answering("Approve", partial(self._approval, card.arguments))
            return [approve, self._answering("Reject", lambda: {"reject": reason.value}), reason]
        if card.options and card.takes_other:
            return self._choice_or_other(card.options)
        if card.options and len(card.options) <= _MOST_BUTTONS:
            return [self._option(option) for option in card.options]
        field = (
            widgets.Dropdown(options=card.options, value=None) if card.options else widgets.Text()
        )

        def entered() -> object:
            if field.value is None or not str(field.value).strip():
                raise InputError("Give an answer.")
            return field.value

        return [field, self._answering("Send", entered)]

    def _choice_or_other(self, options: Sequence[Any]) -> list[Any]:
        choice = widgets.Dropdown(options=options, value=None)
        other = widgets.Text(placeholder="Or a new label, if none fits")

        def entered() -> object:
            if not (answer := other.value.strip() or choice.value):
                raise InputError("Give an answer.")
            return answer

        return [choice, other, self._answering("Send", entered)]

    def _option(self, option: object) -> Any:
        return self._answering(str(option), lambda: option)

    def _answering(self, label: str, answer: Callable[[], object]) -> Any:
        def give() -> None:
            if not self.is_open:  # The second click of a double click was already on its way.
                return
            try:
                news = self.card.answer(answer())
            except WfkitError as error:
                news = str(error)
            self._after_answer(self, news)

        return _button(label, give)

    def _approval(self, arguments: Mapping[str, Any]) -> object:
        edits = {
            name: _edited(name, arguments[name], field.value)
            for name, field in self._fields.items()
            if field.value != _as_typed(arguments[name])
        }
        return {"edit": edits} if edits else "approve"


class Inbox(widgets.VBox):  # type: ignore[misc]
    """A notebook widget in which a person answers the runs that wait."""

    def __init__(self, cards: Callable[[], list[Card]]) -> None:
        super().__init__()
        self._cards, self._room = cards, _CARDS_ON_A_PAGE
        self._boxes: list[_CardBox] = []
        self._heading, self._rest = widgets.HTML(), widgets.HTML()
        self._top = widgets.HBox([_button("Refresh", self.refresh), self._heading])
        self._bottom = widgets.HBox([_button("Show more", self._show_more), self._rest])
        self.refresh()

    def refresh(self) -> None:
        """Read the store again, and clear the answered cards. What is typed into others stays."""
        cards = self._cards()
        keys = {card.key for card in cards}
        self._boxes = [box for box in self._boxes if box.is_open and box.card.key in keys]
        self._show(cards)

    def _show_more(self) -> None:
        self._room += _CARDS_ON_A_PAGE
        self._show(self._cards())

    def _after_answer(self, box: _CardBox, news: str) -> None:
        cards = self._cards()
        if any(card.key == box.card.key for card in cards):
            box.show_remark(news)
        else:
            box.show_outcome(news)
        self._show(cards)

    def _show(self, cards: list[Card]) -> None:
        """New cards go at the end and none is removed, so no button comes under the pointer."""
        shown = {box.card.key for box in self._boxes if box.is_open}
        unshown = [card for card in cards if card.key not in shown]
        room = max(self._room - (len(cards) - len(unshown)), 0)
        self._boxes += [_CardBox(card, self._after_answer) for card in unshown[:room]]
        hidden = len(unshown[room:])
        self._heading.value = f"<b>{counted(len(cards), 'open question')}</b>"
        children = [self._top, *self._boxes]
        if hidden:
            self._heading.value += f", showing {len(cards) - hidden:,}"
            self._rest.value = f"{counted(hidden, 'more question')} not shown"
            children.append(self._bottom)
        self.children = children

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """With a still picture, for a notebook that is read with no kernel."""
        frame = ";".join(f"{name}:{value}" for name, value in _FRAME.items())
        cards = (
            f'<div style="{frame}">{page_html("card.html", card=box.card)}</div>'
            for box in self._boxes
            if box.is_open
        )
        still = {"text/plain": "<Inbox>", "text/html": self._heading.value + "".join(cards)}
        return dict(super()._repr_mimebundle_(**options)) | still


def _button(label: str, action: Callable[[], None]) -> Any:
    layout = {"width": "auto", "min_width": "90px"}
    button = widgets.Button(description=label, tooltip=label, layout=layout)
    button.on_click(lambda _: action())
    return button


def _message(text: str, colour: str) -> Any:
    """`colour` names one of the notebook theme's own."""
    style = (
        f"border-left:3px solid var(--jp-{colour}-color1, gray);padding-left:8px;line-height:1.5"
    )
    return widgets.HTML(
        f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{escape(text)}</div>'
    )


def _argument_fields(arguments: Mapping[str, Any]) -> dict[str, Any]:
    style = {"description_width": f"{max(map(len, arguments), default=0) + 2}ch"}
    fields = {}
    for name, value in arguments.items():
        text = _as_typed(value)
        lines = sum(len(line) // _CHARACTERS_ON_A_LINE + 1 for line in text.split("\n"))
        fields[name] = widgets.Textarea(
            text, description=name, rows=min(lines, _MOST_LINES), style=style, layout=_WIDE
        )
    return fields


def _as_typed(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _edited(name: str, old: object, text: str) -> object:
    if isinstance(old, str):
        return text
    try:
        new = json.loads(text)
    except (ValueError, RecursionError):
        raise InputError(f"{name} is no number or JSON value, so nothing was approved.") from None
    _check_numbers(name, old, new)
    return new


def _check_numbers(name: str, old: object, new: object) -> None:
    """A tool would read `true` as 1 and "nan" as a float, which no reviewer means by an amount."""
    if isinstance(new, dict):
        for key, value in new.items():
            _check_numbers(f"{name}.{key}", old.get(key) if isinstance(old, dict) else None, value)
    elif isinstance(new, list):
        earlier = old if isinstance(old, list) and old else [None]
        for index, value in enumerate(new):
            _check_numbers(f"{name}[{index}]", earlier[min(index, len(earlier) - 1)], value)
    elif (type(old) in (int, float) and isinstance(new, bool | str)) or (
        isinstance(new, float) and not isfinite(new)
    ):
        raise InputError(
            f"{name} must be a number, not {json.dumps(new):.40}, so nothing was approved."
        )
