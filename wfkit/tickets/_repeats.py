"""Columns that share a name, as Jira writes one for each comment or label of a ticket."""

import re

import pandas as pd

from wfkit._errors import listing
from wfkit.tickets._cells import texts
from wfkit.tickets._choose import Chosen
from wfkit.tickets._columns import plain, plain_names, unique_names
from wfkit.tickets._remarks import Remarks

Repeats = dict[str, list[str]]
"""From the first column of a name to all the columns of that name."""

_TAGS = plain_names(
    "labels, tags, tag, components, component/s, fix versions, fix version/s, affects versions, "
    "affects version/s, 标签"
)


def numbered(table: pd.DataFrame) -> tuple[pd.DataFrame, Repeats]:
    """The table with each repeated name numbered, and the columns that had one name."""
    written = list(map(str, table.columns))
    names, known = unique_names(written), set(written)
    groups: Repeats = {}
    for as_written, name in zip(written, names, strict=True):
        stem = re.sub(r"\.\d+$", "", as_written)  # pandas numbers repeats as "Comment.1".
        groups.setdefault(stem if stem in known else as_written, []).append(name)
    repeats = {group[0]: group for name, group in groups.items() if name and len(group) > 1}
    return table.set_axis(names, axis=1), repeats


def with_lists(
    table: pd.DataFrame, repeats: Repeats, chosen: Chosen, remarks: Remarks
) -> pd.DataFrame:
    """The first column of a repeated text, label or tag holds the values of all, as a list."""
    lists, apart = {}, []
    for name, columns in repeats.items():
        is_chosen = name in (*chosen.text, chosen.label, *chosen.fields)
        if name in chosen.singled_out or not (is_chosen or plain(name) in _TAGS):
            apart.append(name)
            continue
        rows = zip(*(texts(table[column]).tolist() for column in columns), strict=True)
        values = [[cell for cell in row if cell.strip()] for row in rows]
        if name == chosen.label or (name in chosen.fields and plain(name) not in _TAGS):
            labels = [sorted({cell.strip() for cell in row}) for row in values]
            cells = [row if len(row) > 1 else "".join(row) for row in labels]
            lists[name] = pd.Series(cells, table.index, dtype=object)
        else:
            lists[name] = pd.Series(values, table.index, dtype=object)
        remarks.chose(f"read the {len(columns)} columns called {listing([name])} as one list.")
    if apart:
        remarks.chose(
            f"kept repeated columns apart, numbered from _2: {listing(apart)}. To read comments as "
            "a thread, add their name to the text with --text (text= in Python)."
        )
    return table.assign(**lists)
