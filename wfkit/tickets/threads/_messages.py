"""A column of conversations as messages, each with what is known of its author."""

import ast
import json
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wfkit._errors import InputError, listing
from wfkit.tickets._cells import texts
from wfkit.tickets._columns import cell_text, field_of, plain, plain_names
from wfkit.tickets._duplicates import normalise
from wfkit.tickets._limits import MOST_CHARACTERS
from wfkit.tickets._remarks import Remarks
from wfkit.tickets._times import read_times

_TEXT = plain_names(
    "text, body text, plain body, body, content, message, utterance, comment, value, html body, "
    "内容, 消息, 消息内容, 正文"
)
AUTHORS = plain_names(
    "role, author role, author type, sender type, direction, speaker, author, sender, from, user, "
    "author id, sender id, user id, author name, sender name, author email, from email, "
    "角色, 发送人, 发送者, 发送方, 发言人, 作者"
)
STAFF_FLAGS = {
    **dict.fromkeys(plain_names("is agent, is staff, from agent, private, internal"), "true"),
    **dict.fromkeys(plain_names("incoming, inbound, is customer, public"), "false"),
}
"""Yes-or-no fields, with the value that marks a message of the staff."""
_CUSTOMER_FLAGS = plain_names("incoming, inbound, is customer, is agent, is staff, from agent")
_YES_OR_NO = {"1": "true", "yes": "true", "0": "false", "no": "false"}
SENT = plain_names("sent at, timestamp, time, created at, created, date, 发送时间, 时间, 创建时间")
_REQUESTERS = plain_names(
    "reporter, reporter id, requester, requester id, requester email, customer, customer id"
)
_LISTS = (list, np.ndarray)
"""Parquet gives arrays."""
_LIST_OF_OBJECTS = r"\s*\[\s*(?:\{|\]\s*$)"
_JIRA_COMMENT = re.compile(r"(?s)[^;\n]{6,30}\d:\d\d[^;\n]{0,12};([^;\n]*);(.*)")

_plain_key = lru_cache(maxsize=1024)(plain)


class ThreadMessage(NamedTuple):
    """One message of a conversation."""

    text: str
    author: frozenset[str]
    """Every name, id and role that the source gives for its writer, normalised."""
    sent: str = ""


class MessageThread(NamedTuple):
    """A ticket's messages, the earliest first."""

    messages: list[ThreadMessage]
    requester: frozenset[str]
    """What the ticket's own columns call the customer."""
    only_replies: bool
    """Whether they all come after the ticket's opening, as comments do."""


def holds_messages(column: pd.Series) -> bool:
    """Whether it has lists, or most of its text is lists of objects or Jira's comments."""
    if column.dtype == object and any(isinstance(cell, _LISTS) for cell in column):
        return True
    cells = texts(column.dropna().iloc[:1000])
    cells = cells[cells != ""]
    if plain(str(column.name)) == "comment" and any(map(_JIRA_COMMENT.match, cells)):
        return True
    return 2 * int(cells.str.match(_LIST_OF_OBJECTS).sum()) > len(cells)


def as_lists(column: pd.Series, source: str) -> list[list[Any]]:
    """Each cell as a list of messages. Any other text is a single message."""
    lists = []
    for row, cell in column.items():
        if isinstance(cell, _LISTS):
            lists.append(list(cell))
        elif re.match(_LIST_OF_OBJECTS, text := cell_text(cell)):
            lists.append(_parsed(text, f"{source}, row {row},"))
        else:
            lists.append([text] if text.strip() else [])
    return lists


def _parsed(text: str, where: str) -> list[Any]:
    try:
        # pandas saves a list in CSV as Python writes it, and not as JSON.
        is_python = text.lstrip("[{ \n").startswith("'") and len(text) <= MOST_CHARACTERS
        return list(ast.literal_eval(text.strip()) if is_python else json.loads(text))
    except (ValueError, SyntaxError, TypeError, RecursionError):
        raise InputError(
            f"{where} has a list of messages that is not valid JSON. A spreadsheet may have cut "
            "it short. Export the tickets as JSON, or delete the row."
        ) from None


def read_threads(
    table: pd.DataFrame, column: str, author: str | None, remarks: Remarks
) -> dict[int, MessageThread]:
    """By row number. `author` is the key that says who wrote a message, if not a usual one."""
    lists = as_lists(table[column], remarks.source)
    objects = [item for items in lists for item in items if isinstance(item, Mapping)]
    if objects and not any(map(_text_of, objects)):
        raise InputError(
            f"{remarks.source} has messages in {listing([column])} with no text under a usual "
            f'key. They have {listing(objects[0])}. Name one, as in --text "{column}.KEY".'
        )
    if author and not any(_author_of(item, author) for item in objects):
        raise InputError(
            f"{remarks.source} has no message in {listing([column])} with an author under "
            f"{listing([author])}. Name another key with --author (author= in Python)."
        )
    requesters = table[[name for name in table.columns if plain(name) in _REQUESTERS]]
    threads = {}
    for row, items, names in zip(table.index, lists, requesters.to_numpy(object), strict=True):
        messages = [_message(item, author) for item in items if item is not None]
        comments = any(isinstance(item, str) and _JIRA_COMMENT.match(item) for item in items)
        threads[row] = MessageThread(messages, _identities(names), comments)
    _sort_by_time(threads.values(), remarks)
    return threads


def _message(item: Any, author: str | None) -> ThreadMessage:
    if isinstance(item, Mapping):
        fields = _fields(item)
        sent = next((cell_text(fields[key]) for key in SENT if key in fields), "")
        return ThreadMessage(_text_of(item), _author_of(item, author), sent)
    if comment := _JIRA_COMMENT.match(cell_text(item)):
        return ThreadMessage(comment[2], _identities([comment[1]]))
    return ThreadMessage(cell_text(item), frozenset())


def _fields(item: Mapping[Any, Any]) -> dict[str, Any]:
    return {_plain_key(str(key)): value for key, value in item.items()}


def _text_of(value: Any) -> str:
    """A chat API gives the text as a list of parts."""
    if isinstance(value, Mapping):
        fields = _fields(value)
        return next(filter(None, (_text_of(fields[key]) for key in _TEXT if key in fields)), "")
    if isinstance(value, _LISTS):
        return "\n".join(filter(None, map(_text_of, value)))
    return cell_text(value)


def _author_of(item: Mapping[Any, Any], author: str | None) -> frozenset[str]:
    fields = _fields(item)
    if author:
        fields = {plain(author): fields.get(plain(author), field_of(item, author))}
    roles = set()
    for key in fields.keys() & STAFF_FLAGS:
        value = normalise(cell_text(fields[key]))
        if _YES_OR_NO.get(value, value) == STAFF_FLAGS[key]:
            roles.add("staff")
        elif value and key in _CUSTOMER_FLAGS:
            roles.add("customer")
    return _identities(fields[key] for key in fields if author or key in AUTHORS) | roles


def _identities(values: Iterable[Any]) -> frozenset[str]:
    """An author may be an object, with a name, an address and a role."""
    names: set[str] = set()
    for value in values:
        parts = value.values() if isinstance(value, Mapping) else [value]
        names.update(normalise(cell_text(part)) for part in parts if not isinstance(part, bool))
    return frozenset(names - {""})


def _sort_by_time(threads: Iterable[MessageThread], remarks: Remarks) -> None:
    """Many exports put the latest message first."""
    lists = [thread.messages for thread in threads if len(thread.messages) > 1]
    dated = [messages for messages in lists if all(message.sent for message in messages)]
    times = sending_times({message.sent for messages in dated for message in messages}, remarks)
    for messages in dated:
        if all(message.sent in times for message in messages):
            messages.sort(key=lambda message: times[message.sent])


def sending_times(cells: Iterable[str], remarks: Remarks) -> dict[str, pd.Timestamp]:
    """The time that each cell stands for. There are none, with a warning, if that is unclear."""
    written = sorted(set(cells))
    try:
        times = read_times(pd.DataFrame({"id": written, "sent": written}), "sent", None)
    except InputError:
        remarks.warn(
            "kept the messages in the order of the file, since their times are no dates, or could "
            "have the day or the month first. If the latest comes first, write them as "
            "2030-01-31 09:00."
        )
        return {}
    return {cell: time for cell, time in zip(written, times, strict=True) if pd.notna(time)}
