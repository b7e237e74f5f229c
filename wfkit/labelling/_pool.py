"""The different tickets, in the random order in which they are drawn."""

from collections.abc import Sequence

import pandas as pd

from wfkit._errors import counted
from wfkit.labelling._sequence import set_aside
from wfkit.models._digest import digest
from wfkit.tickets._columns import unique_names
from wfkit.tickets._duplicates import normalise, one_of_each


class TicketPool:
    """A sample of any size is the first rows of `table`. The file's own order plays no part."""

    def __init__(self, tickets: pd.DataFrame, learnt: "pd.Series[bool]", seed: int) -> None:
        """The `learnt` tickets are those that the model has learnt from. They are never drawn."""
        self.given, self.learnt = tickets, int(learnt.sum())
        tickets = tickets[~learnt]
        texts = tickets["text"].tolist()
        rows = one_of_each(tickets["id"].tolist(), texts)
        rows.sort(key=lambda row: digest([seed, normalise(texts[row])]))
        table = tickets.iloc[rows].reset_index(drop=True)
        self.table = table.assign(id=unique_names(table["id"]))
        self.texts: dict[str, str] = dict(zip(self.table["id"], self.table["text"], strict=True))
        """By id, in the order of `table`."""
        self.available = len(table) - set_aside(len(table))
        """How many can be drawn. The others only place the thresholds."""

    def __str__(self) -> str:
        size = counted(len(self.table), "different ticket")
        if self.learnt:
            return f"{size}, leaving out {self.learnt:,} that the model has learnt from"
        return size

    def fingerprint(self, columns: Sequence[str]) -> str:
        cells = self.table[["id", "text", *columns]].astype(object).map(str)
        return digest(cells.to_numpy().tolist())[:16]

    def with_answers(self, answers: dict[str, str]) -> pd.DataFrame:
        """The tickets as given, with each answer as the label of its ticket and of any copy."""
        by_text = {normalise(self.texts[id_]): label for id_, label in answers.items()}
        answered = self.given["text"].map(lambda text: by_text.get(normalise(text), ""))
        table = self.given.assign(label=answered.where(answered != "", self.given["label"]))
        table.attrs["unlabelled"] = bool((table["label"] == "").any())
        return table
