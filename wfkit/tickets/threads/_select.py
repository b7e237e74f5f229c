"""Which messages are the customer's, and which of them make the text."""

from collections.abc import Collection, Mapping
from itertools import dropwhile, takewhile
from typing import Literal, NamedTuple

import pandas as pd

from wfkit._errors import InputError, counted, listing
from wfkit.tickets._columns import plain, plain_names
from wfkit.tickets._duplicates import normalise
from wfkit.tickets._options import Messages, ReadOptions
from wfkit.tickets._remarks import Remarks
from wfkit.tickets.threads._messages import MessageThread, ThreadMessage

_Side = Literal["Customer", "Staff"]
_CUSTOMER = plain_names(
    "customer, user, end user, client, requester, contact, visitor, lead, human, usr, inbound, "
    "incoming, 客户, 用户, 顾客, 买家, 访客"
)
_STAFF = plain_names(
    "staff, agent, admin, support, operator, assistant, bot, system, developer, tool, sys, "
    "outbound, outgoing, 客服, 坐席, 座席, 卖家, 机器人, 系统"
)
_WORDING: dict[Messages, str] = {
    "opening": "what the customer wrote before the staff's first reply",
    "first": "the customer's first message",
    "customer": "all that the customer wrote",
    "all": "every message, the staff's too",
}


class _Turn(NamedTuple):
    """A message, with the side that wrote it."""

    text: str
    side: _Side


def selected(
    threads: Mapping[int, MessageThread],
    described: "pd.Series[bool]",
    column: str,
    options: ReadOptions,
    remarks: Remarks,
) -> pd.DataFrame:
    """The `heading` and `text` of each chosen message, indexed by its row.

    A row is `described` if another column holds its opening, so that all its messages are replies.
    """
    staff = [normalise(name) for name in options.staff or ()]
    _check_staff(staff, threads.values(), remarks.source)
    rows, chosen = [], []
    guessed: list[int] = []
    unknown: list[int] = []
    for (row, thread), has_description in zip(threads.items(), described, strict=True):
        opened = has_description or thread.only_replies
        sides = [_side(message, thread, staff) for message in thread.messages]
        has_authors = all(message.author for message in thread.messages)
        if None in sides and not (opened and thread.requester) and (opened or len(sides) > 1):
            (guessed if has_authors and not opened else unknown).append(row)
        turns = _turns(thread.messages, sides, opened)
        for turn in _chosen(turns, options.messages, opened):
            is_headed = options.messages == "all" and has_authors
            rows.append(row)
            chosen.append((f"{turn.side}: " if is_headed else "", turn.text))
    total = sum(len(thread.messages) for thread in threads.values())
    remarks.chose(
        f"took {len(chosen):,} of {counted(total, 'message')} in {listing([column])}: "
        f"{_WORDING[options.messages]}. Choose others with --messages (messages= in Python)."
    )
    if options.messages != "all":
        remarks.warn_of_rows(
            "name the staff with --staff (staff= in Python). Without that, whoever wrote first "
            "was taken for the customer in {}",
            guessed,
        )
        remarks.warn_of_rows(
            "say who wrote each message with --author and --staff, or pass --messages all. "
            "Without that, replies that may be the staff's were left out of {}",
            unknown,
        )
    return pd.DataFrame(chosen, pd.Index(rows, dtype=int), ["heading", "text"], dtype=object)


def _check_staff(staff: list[str], threads: Collection[MessageThread], source: str) -> None:
    """If a misspelt name matched nobody, every reply would pass for the customer's."""
    authors = {name for thread in threads for each in thread.messages for name in each.author}
    if staff and not _is_among(authors, staff):
        found = f"The authors are {listing(sorted(authors))}." if authors else "None has an author."
        raise InputError(
            f"{source} has no message by {listing(staff)}. {found} Check --staff and --author "
            "(staff= and author= in Python)."
        )


def _is_among(author: Collection[str], staff: list[str]) -> bool:
    domains = tuple(name for name in staff if name.startswith("@"))
    # An address may be written as "Ann <ann@example.com>".
    addresses = [name.rpartition("<")[2].removesuffix(">") for name in author]
    return any(name in staff or name.endswith(domains) for name in (*author, *addresses))


def _side(message: ThreadMessage, thread: MessageThread, staff: list[str]) -> _Side | None:
    """None if nothing says which side wrote it."""
    roles = set(map(plain, message.author))
    if _is_among(message.author, staff) or not roles.isdisjoint(_STAFF):
        return "Staff"
    if not roles.isdisjoint(_CUSTOMER) or message.author & thread.requester:
        return "Customer"
    if staff:
        return "Customer" if message.author else None
    if message.author and any(other.author & thread.requester for other in thread.messages):
        return "Staff"
    return None


def _turns(messages: list[ThreadMessage], sides: list[_Side | None], opened: bool) -> list[_Turn]:
    """In doubt, whoever opened the thread is the customer, and anyone else is of the staff."""
    opener = None
    if not opened and "Customer" not in sides and None in sides:
        opener = messages[sides.index(None)]
    turns = []
    for message, side in zip(messages, sides, strict=True):
        by_opener = opener and (
            message is opener or (opener.author and message.author == opener.author)
        )
        if message.text.strip():
            turns.append(_Turn(message.text, side or ("Customer" if by_opener else "Staff")))
    return turns


def _chosen(turns: list[_Turn], which: Messages, opened: bool) -> list[_Turn]:
    if which == "all":
        return turns
    if which == "customer":
        return [turn for turn in turns if turn.side == "Customer"]
    if not opened:  # A greeting that comes before the customer has written is no reply.
        turns = list(dropwhile(lambda turn: turn.side == "Staff", turns))
    opening = list(takewhile(lambda turn: turn.side == "Customer", turns))
    if which == "first":
        return [] if opened else opening[:1]
    return opening
