"""`inspect`: what was read, and what these tickets can show, before any model is asked."""

from collections.abc import Sequence
from itertools import islice
from math import ceil
from typing import Any

import pandas as pd

from wfkit._errors import InputError, counted, listing, printable
from wfkit.display._text import shorten, text_table
from wfkit.evaluation.analysis._label_leak import label_leak
from wfkit.tickets._duplicates import normalise
from wfkit.tickets._load import Loaded, Source, load
from wfkit.tickets._masked_table import masked_message
from wfkit.tickets._options import Messages, ReadOptions
from wfkit.tickets._times import read_times
from wfkit.tickets._usual_columns import TIMES, among

_RARE = 5
_DELTA = 0.05
_MOST_LABELS, _MOST_CONFLICTS = 20, 5


def inspect(
    source: Source,
    text: str | int | Sequence[str | int] | None = None,
    label: str | int | None = None,
    id: str | int | None = None,
    *,
    sheet: str | int | None = None,
    mask: bool = False,
    header: bool | None = None,
    encoding: str | None = None,
    unlabelled: bool = False,
    thread: str | int | None = None,
    author: str | int | None = None,
    staff: str | int | Sequence[str | int] | None = None,
    messages: Messages = "opening",
    strip_quotes: bool = False,
) -> "Inspection":
    """Read tickets as `load_tickets` does, and show their labels, lengths and duplicates."""
    return Inspection(load(source, ReadOptions.among(locals())))


class Inspection:
    """The result of `inspect`.

    tickets: as `load_tickets` gives them.
    labels: each label's `tickets` and `share`, the commonest first.
    unlabelled: how many tickets have no label. They count only towards lengths and duplicates.
    rare: the labels with fewer than five different tickets.
    lengths: the `min`, `median`, `p95` and `max` number of characters.
    duplicates: the tickets whose text occurs more than once, with a `group` number.
    conflicts: those of them whose group has several labels.
    tightest_error: the lowest `max_error` that could be certified, by a model that is never wrong.
    notes: what was chosen, skipped or changed.
    """

    def __init__(self, loaded: Loaded) -> None:
        tickets = self.tickets = loaded.tickets
        self._loaded = loaded
        has_label = tickets["label"] != ""
        labelled = tickets[has_label]
        self.unlabelled = len(tickets) - len(labelled)
        counts = (
            labelled["label"]
            .value_counts()
            .sort_index()
            .sort_values(ascending=False, kind="stable")
        )
        self.labels = pd.DataFrame({"tickets": counts, "share": counts / len(labelled)})
        sizes = tickets["text"].str.len().quantile([0, 0.5, 0.95, 1], interpolation="higher")
        self.lengths = dict(zip(("min", "median", "p95", "max"), map(int, sizes), strict=True))
        grouped = tickets[["id", "text", "label"]].assign(
            group=pd.factorize(tickets["text"].map(normalise))[0]
        )
        copies = grouped[grouped["group"].duplicated(keep=False)].sort_values(
            "group", kind="stable"
        )
        self.duplicates = copies.assign(group=pd.factorize(copies["group"])[0] + 1)
        judged = self.duplicates[self.duplicates["label"] != ""]
        self.conflicts = judged[judged.groupby("group")["label"].transform("nunique") > 1]
        different = grouped[has_label].groupby("label")["group"].nunique()
        self.rare: list[str] = different.index[different < _RARE].tolist()
        self._distinct = int(grouped["group"][has_label].nunique())
        self.tightest_error: float = 1 - _DELTA ** (1 / self._distinct) if self._distinct else 1.0
        said = f"{loaded.name}: {loaded.chosen}"
        self._period, unclear = _period(tickets)
        notes = [said, *loaded.notes, unclear, label_leak(labelled)]
        if "masked" in tickets.attrs:
            notes = [masked_message(note, loaded.name) for note in notes]
        self.notes = list(dict.fromkeys(filter(None, [*notes, tickets.attrs.get("credit")])))

    @property
    def _title(self) -> str:
        size = f"{counted(len(self.tickets), 'ticket')}, {counted(len(self.labels), 'label')}"
        skipped = self._loaded.read - len(self.tickets)
        if self.unlabelled:
            size += f", {self.unlabelled:,} unlabelled"
        if skipped:
            size += f", {counted(skipped, 'row')} skipped"
        return f"{self._loaded.name}: {size}"

    def _balance(self) -> list[tuple[str, int, float]]:
        rows = list(self.labels.itertuples(name=None))
        if len(rows) > _MOST_LABELS:
            rest = self.labels.iloc[_MOST_LABELS - 1 :]
            others = (f"({len(rest):,} more)", int(rest["tickets"].sum()), rest["share"].sum())
            rows[_MOST_LABELS - 1 :] = [others]
        return [(shorten(label, 40), count, share) for label, count, share in rows]

    def _facts(self) -> list[tuple[str, str]]:
        lengths = "{min:,} to {max:,} characters; median {median:,}, 95% within {p95:,}"
        copies, groups = len(self.duplicates), self.duplicates["group"].nunique()
        conflicts = self.conflicts["group"].nunique()
        facts = {
            "Length": lengths.format(**self.lengths),
            "Period": self._period,
            "Duplicates": f"{copies:,} tickets share {counted(groups, 'text')}"
            if copies
            else "none",
            "Conflicts": f"{counted(conflicts, 'text')} with several labels"
            if conflicts
            else "none",
            "Rare labels": f"under {_RARE} tickets: {listing(self.rare)}" if self.rare else "none",
            # Rounded up, so that the figure shown can be certified.
            "Tightest target": f"{ceil(1e4 * self.tightest_error) / 100:g}% error, if a model got "
            f"all {counted(self._distinct, 'different ticket')} right",
        }
        if not self._distinct:
            facts = {name: facts[name] for name in ("Length", "Period", "Duplicates")}
        return [(name, fact) for name, fact in facts.items() if fact]

    def _conflict_rows(self) -> list[list[str]]:
        rows = [["conflicting text", "labels", "ids"]]
        for _, group in islice(self.conflicts.groupby("group"), _MOST_CONFLICTS):
            cells = (
                group["text"].iloc[0],
                ", ".join(group["label"].unique()),
                ", ".join(group["id"]),
            )
            rows.append(
                [shorten(cell, most) for cell, most in zip(cells, (44, 34, 18), strict=True)]
            )
        return rows if len(rows) > 1 else []

    def _as_json(self) -> dict[str, Any]:
        loaded, used = self._loaded, len(self.tickets)
        conflicts = self.conflicts.groupby("group")[["id", "label"]].agg(list)
        return {
            "tickets": {"read": loaded.read, "used": used, "skipped": loaded.read - used},
            "columns": {kind: getattr(loaded.chosen, kind) for kind in ("text", "label", "id")},
            "labels": self.labels["tickets"].to_dict(),
            "unlabelled": self.unlabelled,
            "rare": self.rare,
            "lengths": self.lengths,
            "duplicates": len(self.duplicates),
            "conflicts": [{"ids": ids, "labels": names} for ids, names in conflicts.to_numpy()],
            "tightest_error": self.tightest_error,
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        balance = [[label, f"{count:,}", f"{share:.1%}"] for label, count, share in self._balance()]
        conflicts = self._conflict_rows()
        parts = [
            "\n".join([self._title, *self.notes]),
            balance and text_table([["label", "tickets", "share"], *balance]),
            text_table(self._facts(), left=True),
            conflicts and text_table(conflicts, left=True),
        ]
        return printable("\n\n".join(str(part) for part in parts if part))

    def _repr_html_(self) -> str:
        from wfkit.display._html import page_html

        return page_html(
            "inspection.html",
            title=self._title,
            notes=self.notes,
            balance=self._balance(),
            facts=self._facts(),
            conflicts=self._conflict_rows(),
        )


def _period(tickets: pd.DataFrame) -> tuple[str, str]:
    """The first and last day, or else why they cannot be told."""
    for column in among(tickets.columns, TIMES)[:1]:
        try:
            times = read_times(tickets, column, None).dropna()
        except InputError as error:
            return "", str(error)
        if len(times):
            return f"{times.min():%Y-%m-%d} to {times.max():%Y-%m-%d}, by {listing([column])}", ""
    return "", ""
