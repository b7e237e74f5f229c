"""Each field's figures, from its scorers, its column and the traces, all of which are saved."""

from collections.abc import Iterator
from functools import cached_property
from math import nan
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wfkit._errors import InputError, counted, suggestion
from wfkit._json_values import to_plain
from wfkit.display._text import metric_text, shorten
from wfkit.evaluation._scored_runs import ScoredRuns
from wfkit.evaluation.analysis import _classes
from wfkit.evaluation.fields._scorers import ACCURACY, ALL_FIELDS, DISTANCE, first_write
from wfkit.evaluation.metrics._intervals import wilson
from wfkit.evaluation.runner._param_region import is_number
from wfkit.evaluation.runner._ticket_runs import is_about
from wfkit.models.fields._field import TicketField

_NO_TAGS = "(no tags)"
_CONFUSIONS_IN_JSON = 10
_COLUMNS = ("n", "accuracy", "accuracy_low", "accuracy_high", "human_rate", "auto_error", "miss")


def field_names(scored: ScoredRuns) -> list[str]:
    """The fields that were measured."""
    scores = scored.scores
    if ALL_FIELDS not in scores:
        return []
    return [name for name in scores if ACCURACY.format(name) in scores and name in scored.tickets]


def field_notes(scored: ScoredRuns, rows: NDArray[np.intp]) -> Iterator[str]:
    """`rows` has one outcome for each ticket."""
    for name in field_names(scored):
        scores = scored.scores[name]
        if (known := sum(scores[row] is not None for row in rows)) < len(rows):
            yield f'"{name}" is scored on the {known:,} of {len(rows):,} tickets where it is known.'
        runs = (scored.runner.outcomes[row].run for row in rows)
        if all(first_write(run, name) is None for run in runs):
            yield (
                f'No model gave a value of "{name}". A workflow writes it to ctx.state["{name}"]. '
                "A model that only classifies gives no tags, and a wk.classifier only the label."
            )


class FieldTables:
    """The fields of one evaluation. `rows` are the numbers of its outcomes."""

    def __init__(self, scored: ScoredRuns, rows: NDArray[np.intp]) -> None:
        self._scored, self._rows, self.names = scored, rows, field_names(scored)

    @cached_property
    def _answers(self) -> dict[str, pd.DataFrame]:
        """By field, a row for each ticket. Each trace is opened once."""
        scored, table = self._scored, self._scored.metric_table()
        tickets = scored.tickets.iloc[table.row[self._rows]]
        found: dict[str, list[dict[str, Any]]] = {name: [] for name in self.names}
        for row in self._rows if self.names else ():
            run = scored.runner.outcomes[row].run
            asking = {event.node for event in run.events if event.kind == "human"}
            for name, answers in found.items():
                confidence = first_write(run, f"{name}_confidence")
                handled = "human" if any(is_about(node, name) for node in asking) else "auto"
                answer = {
                    "predicted": first_write(run, name),
                    "confidence": float(confidence) if is_number(confidence) else nan,
                    "correct": scored.scores[ACCURACY.format(name)][row],
                    "outcome": run.state.get(name),
                    "handled": handled if run.status == "completed" else "failed",
                    "ended_right": scored.scores[name][row],
                }
                if DISTANCE.format(name) in scored.scores:
                    distance = scored.scores[DISTANCE.format(name)][row]
                    answer["distance"] = nan if distance is None else distance
                answers.append(answer)
        return {name: _spelt_alike(tickets, name, answers) for name, answers in found.items()}

    def _known(self, name: str) -> pd.DataFrame:
        """In the shape of `Evaluation.tickets`, with the field's true value as the label."""
        if name not in self.names:
            hint = suggestion(name, self.names) if self.names else "Name fields with fields=."
            raise InputError(f'There is no field "{name}". {hint}')
        answers = self._answers[name]
        return answers[answers["correct"].notna()].astype({"correct": bool, "ended_right": bool})

    def summary(self) -> pd.DataFrame:
        rows = {}
        for name in self.names:
            known, handled = self._known(name), self._answers[name]["handled"]
            low, high = wilson(int(known["correct"].sum()), len(known)) or (nan, nan)
            wrong = ~known["ended_right"][known["handled"] == "auto"]
            misses = known.get("distance", pd.Series(dtype=float))
            rows[name] = {
                "n": len(known),
                "accuracy": known["correct"].mean(),
                "accuracy_low": low,
                "accuracy_high": high,
                "human_rate": (handled == "human").mean(),
                "auto_error": wrong.mean(),
                "miss": misses[misses > 0].mean(),
            }
        table = pd.DataFrame(list(rows.values()), list(rows), list(_COLUMNS), dtype=float)
        return table.astype({"n": int}).rename_axis("field")

    def by_value(self, name: str) -> pd.DataFrame:
        known = self._known(name)
        if _holds_tags(known["label"]):
            return _by_tag(known)
        return _classes.by_label(known).rename_axis(name)

    def confusions(self, name: str) -> pd.DataFrame:
        known = _tags_as_text(self._known(name))
        pairs = _classes.confusions(known)
        if "distance" in known:
            steps = known.groupby(["label", "predicted"], as_index=False)["distance"].first()
            pairs = pairs.merge(steps, "left", ["label", "predicted"])
        return pairs.rename(columns={"label": name})

    def mistakes(self, name: str) -> pd.DataFrame:
        return _classes.mistakes(self._known(name)).rename(columns={"label": name})

    def rows(self) -> list[list[str]]:
        """The summary as text, header first, for terminal and report. Empty if no fields."""
        if not self.names:
            return []
        rows = [["field", "known", "accuracy", "95% interval", "human", "auto error", "mean miss"]]
        summary = self.summary()
        for name, figures in summary.to_dict("index").items():
            rates = {key: metric_text(value, "rate") for key, value in figures.items()}
            interval = f"{rates['accuracy_low']} to {rates['accuracy_high']}"
            rows.append(
                [
                    shorten(str(name), 40),
                    f"{figures['n']:,}",
                    rates["accuracy"],
                    interval if figures["n"] else "-",
                    rates["human_rate"],
                    rates["auto_error"],
                    "-" if pd.isna(figures["miss"]) else f"{figures['miss']:.2f} steps",
                ]
            )
        return rows if summary["miss"].notna().any() else [row[:-1] for row in rows]

    def commonest_confusions(self) -> Iterator[str]:
        """A sentence for each field that has a wrong answer."""
        for name in self.names:
            pairs = self.confusions(name)
            for truth, given, n, *_ in pairs.head(1).itertuples(index=False):
                if given != _classes.NO_LABEL:
                    yield (
                        f'{name}: most often "{shorten(given, 60)}" was given for '
                        f'"{shorten(truth, 60)}" ({counted(n, "ticket")}).'
                    )

    def as_json(self) -> dict[str, Any]:
        document = {}
        for name, figures in zip(self.names, _records(self.summary()), strict=True):
            pairs = self.confusions(name).rename(columns={name: "true"})
            document[name] = figures | {
                "confusions": _records(pairs.head(_CONFUSIONS_IN_JSON)),
                "values": _records(self.by_value(name).rename_axis("value").reset_index()),
            }
        return document


def _spelt_alike(tickets: pd.DataFrame, name: str, answers: list[dict[str, Any]]) -> pd.DataFrame:
    """The answers beside the true values, and in their spelling."""
    truths = tickets[name].astype(object)
    values = dict.fromkeys(truths.explode().dropna(), "")
    field = TicketField(name, values, "tags" if _holds_tags(truths) else "choice")
    table = pd.DataFrame(answers, tickets.index)
    for column in ("predicted", "outcome"):
        spelt = [field.read(answer[column]) for answer in answers]
        table[column] = pd.Series(spelt, tickets.index, dtype=object)
    return pd.concat([tickets[["id", "text"]].assign(label=truths), table], axis=1)


def _holds_tags(truths: pd.Series) -> bool:
    return any(isinstance(truth, list) for truth in truths)


def _tags_as_text(known: pd.DataFrame) -> pd.DataFrame:
    def text(value: object) -> object:
        return (", ".join(value) or _NO_TAGS) if isinstance(value, list) else value

    return known.assign(label=known["label"].map(text), predicted=known["predicted"].map(text))


def _by_tag(known: pd.DataFrame) -> pd.DataFrame:
    """No answer counts as no tags. A share of nothing is NaN, as it is for labels."""
    pairs = zip(known["label"], known["predicted"], strict=True)
    right = pd.Series([[tag for tag in true if tag in (given or ())] for true, given in pairs])
    lists = {"n": known["label"], "predicted": known["predicted"], "right": right}
    counts = pd.DataFrame({key: tags.explode().value_counts() for key, tags in lists.items()})
    counts = counts.fillna(0).astype(int)
    table = counts[["n", "predicted"]].assign(
        precision=counts["right"] / counts["predicted"],
        recall=counts["right"] / counts["n"],
        f1=2 * counts["right"] / (counts["n"] + counts["predicted"]),
    )
    return table.rename_axis("tag").sort_values(["f1", "tag"])


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    records: list[dict[str, Any]] = to_plain(
        table.astype(object).where(table.notna(), None).to_dict("records")
    )
    return records
