"""From one row for each message to one row for each ticket."""

import pandas as pd

from wfkit._errors import InputError, counted, listing
from wfkit.tickets._cells import filled, texts
from wfkit.tickets._choose import Chosen
from wfkit.tickets._columns import find_column, plain, plain_names
from wfkit.tickets._remarks import Remarks
from wfkit.tickets._usual_columns import among, is_subject
from wfkit.tickets.threads._messages import AUTHORS, SENT, STAFF_FLAGS, sending_times

_THREAD_IDS = plain_names("conversation id, thread id, dialogue id, 会话id, 对话id")


def one_row_each(
    table: pd.DataFrame, thread: str, author: str | None, chosen: Chosen, remarks: Remarks
) -> pd.DataFrame:
    """Each thread under the number of its first row, with its messages as a list in the text.

    The label and each field are the last that a thread was given. Any other column has its
    earliest value.
    """
    keys = texts(table[thread]).str.strip()
    if (keys == "").any():
        raise InputError(
            f"{remarks.source}, row {keys.index[keys == ''][0]}, has nothing in "
            f"{listing([thread])}, so its message belongs to no ticket. Fill it in on every row."
        )
    first_rows = pd.Series(table.index, table.index).groupby(keys).transform("min")
    table = _by_time(table, first_rows, remarks)
    threads = first_rows[table.index]
    if author:
        authors = [find_column(author, table.columns, remarks.source, "--author")]
    else:
        authors = among(table.columns, [*AUTHORS, *STAFF_FLAGS])
    body = next((name for name in reversed(chosen.text) if not is_subject(name)), chosen.text[-1])
    messages: dict[int, list[object]] = {}
    records = table[authors].assign(text=table[body]).to_dict("records")
    for row, record in zip(threads, records, strict=True):
        messages.setdefault(row, []).append(record)
    cells = table.astype(object).where(table.apply(lambda c: filled(texts(c), str(c.name))))
    tickets = cells.groupby(threads).first()
    tickets[body] = pd.Series(messages, dtype=object)
    for field in chosen.fields:
        tickets[field] = cells[field].groupby(threads).last()
    if chosen.label:
        labels = cells[chosen.label].dropna()
        tickets[chosen.label] = labels.groupby(threads).last()
        counts = texts(labels).groupby(threads).nunique()
        wording = "took the last of several labels for the threads that begin in {}"
        remarks.warn_of_rows(wording, counts.index[counts > 1])
    remarks.chose(f"joined {counted(len(table), 'row')} into {counted(len(tickets), 'thread')}.")
    return tickets.rename_axis(None)


def _by_time(table: pd.DataFrame, threads: "pd.Series[int]", remarks: Remarks) -> pd.DataFrame:
    """Sorted by the first column of times that tells a thread's messages apart."""
    for column in (column for name in SENT for column in among(table.columns, [name])):
        cells = texts(table[column])
        if (cells.groupby(threads).nunique() > 1).any():
            times = cells.map(sending_times(cells, remarks))
            # A thread that lacks a time keeps its order.
            times = times.where(times.notna().groupby(threads).transform("all"))
            return table.loc[times.sort_values(kind="stable").index]
    return table


def suggest_threads(table: pd.DataFrame, id: str | None, remarks: Remarks) -> None:
    """Say so if rows that were read as tickets look like messages."""
    columns = among(table.columns, _THREAD_IDS)
    if id and any(plain(name) in AUTHORS or plain(name) in STAFF_FLAGS for name in table.columns):
        columns.append(id)
    for column in columns:
        keys = texts(table[column])
        if keys[keys != ""].duplicated().any():
            remarks.chose(
                f"read each row as a ticket. If rows that share {listing([column])} are one "
                "conversation, name that column with --thread (thread= in Python)."
            )
            return
