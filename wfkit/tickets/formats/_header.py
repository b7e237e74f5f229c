"""Which of a file's first rows is its header."""

from collections import Counter
from collections.abc import Collection, Sequence

from wfkit.tickets._columns import plain
from wfkit.tickets._usual_columns import is_text_name, names_tickets

HEAD_ROWS = 50
_LONGEST_NAME = 200

Head = Sequence[Sequence[str]]
"""The first rows that are not blank."""


def find_header(head: Head, wanted: Collection[str]) -> int:
    """The first row with the wanted or the usual names, or else the first that is no title."""
    if is_one_column(head, wanted):
        return 0
    widths = Counter(len(row) for row in head if filled_cells(row) > 1)
    usual = widths.most_common(1)[0][0] if widths else 0
    fullest = max(map(filled_cells, head))
    ranks = [
        (filled_cells(row) > 1, evidence, len(row) >= usual, 2 * filled_cells(row) > fullest)
        for row, evidence in zip(head, header_evidence(head, wanted), strict=True)
    ]
    return ranks.index(max(ranks))


def header_evidence(head: Head, wanted: Collection[str]) -> list[tuple[int, bool]]:
    """For each row, how many wanted names it has, and whether it has a ticket's usual ones.

    A cell that a different row has in the same column is a value, whatever word it holds.
    """
    rows = [tuple(plain(cell[:_LONGEST_NAME]) for cell in row) for row in head]
    seen = Counter(cell for row in set(rows) for cell in enumerate(row))
    asked = {plain(name[:_LONGEST_NAME]) for name in wanted}
    names = [{cell for place, cell in enumerate(row) if seen[place, cell] == 1} for row in rows]
    return [(len(each & asked), names_tickets(each)) for each in names]


def is_one_column(head: Head, wanted: Collection[str]) -> bool:
    """Whether the first row names a text and nothing else, and no header follows it."""
    cells = [cell for cell in head[0] if cell.strip()] if head else []
    if len(cells) != 1 or not (is_text_name(cells[0]) or plain(cells[0]) in map(plain, wanted)):
        return False
    return not any(any(evidence) for evidence in header_evidence(head[1:], wanted))


def filled_cells(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)
