"""What the assistant offers when it is unsure of a message."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from wfkit import Context

_INSTRUCTIONS = (
    "The user's message is unclear. Give two or three different readings of it. Each has a "
    "`meaning`, which is a short request in the user's voice and language, and one `route`:\n{}"
)
_PLAIN = {
    "documents": ("Look it up in the help pages", "在帮助文档里查找"),
    "action": ("Do something about my tickets or account", "处理我的工单或账户"),
    "web": ("Search the web", "上网搜索"),
    "chat": ("Just talk", "只是聊聊"),
}
_ASK = (
    "Which do you mean? Give a number, or say it in other words.",
    "您指的是哪一个？请回复编号，或换个说法。",
)
_NUMBER = re.compile(
    r"\W*(?:option|number|第|选)?\s*([1-4１-４一二三四])\s*[个项]?\W*", re.IGNORECASE
)


# What an unclear message may mean, as the model gives it. These names are part of the prompt, and
# a docstring would be too, so they have none.
@dataclass
class Reading:
    meaning: str
    route: str


@dataclass
class Readings:
    readings: list[Reading]


def language_of(text: str) -> int:
    """The place of its language in a pair of English and Chinese texts."""
    return int(bool(re.search("[\u4e00-\u9fff]", text)))


def readings_of(
    ctx: Context, message: str, routes: Mapping[str, str], rules: Iterable[Callable[[str], Any]]
) -> list[dict[str, str]]:
    """The model's two or three. If it gives none that pass, the routes themselves are offered."""

    def usable(found: Readings) -> str | None:
        if not 2 <= len({r.meaning for r in found.readings}) == len(found.readings) <= 3:
            return "Give two or three different readings."
        known = all(reading.route in routes for reading in found.readings)
        return None if known else f"Each route is one of: {', '.join(routes)}."

    def holds(rule: Callable[[str], Any], found: Readings) -> Any:
        """The user reads these words, so the guards on replies apply."""
        return rule("\n".join(reading.meaning for reading in found.readings))

    listed = "\n".join(f"- {name}: {purpose}" for name, purpose in routes.items())
    found = ctx.extract(
        message,
        Readings,
        instructions=_INSTRUCTIONS.format(listed),
        rules=[usable, *(partial(holds, rule) for rule in rules)],
        tries=2,
    )
    if found:
        return [vars(reading) for reading in found.value.readings]
    return routes_as_readings(message, routes)[:3]


def routes_as_readings(message: str, routes: Collection[str]) -> list[dict[str, str]]:
    language = language_of(message)
    return [{"meaning": _PLAIN[r][language], "route": r} for r in _PLAIN if r in routes]


def question(message: str, readings: Sequence[Mapping[str, str]]) -> str:
    lines = (f"{n}. {reading['meaning']}" for n, reading in enumerate(readings, 1))
    return "\n".join([_ASK[language_of(message)], *lines])


def chosen(answer: str, readings: Sequence[dict[str, str]]) -> dict[str, str] | None:
    """The reading that the answer names, by its number or its words."""
    found = _NUMBER.fullmatch(answer)
    number = found and "1234１２３４一二三四".index(found[1]) % 4
    for place, reading in enumerate(readings):
        if place == number or reading["meaning"].casefold() == answer.strip().casefold():
            return reading
    return None
