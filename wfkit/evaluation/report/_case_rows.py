"""The results of a suite of cases, as rows of text. No threshold is chosen for it."""

from collections.abc import Mapping, Sequence

from wfkit._errors import counted
from wfkit.display._text import shorten, shorten_apart
from wfkit.evaluation._evaluate import Evaluation
from wfkit.evaluation.metrics._definitions import METRICS
from wfkit.evaluation.suite._candidate_result import Measured


def cases_headline(
    candidates: Sequence[Measured], gate_results: Sequence[tuple[str, str, bool, str]]
) -> str:
    """The gates' verdict, and for one model how many cases fell short."""
    parts = []
    if failed := sum(not passed for _, _, passed, _ in gate_results):
        parts.append(f"{failed} of {counted(len(gate_results), 'gate')} failed")
    elif gate_results:
        parts.append("Every gate passed")
    if any(found.partial for found in candidates):
        parts.append("The run stopped early")
    if len(candidates) == 1:
        missed, total = len(misses(candidates[0])), len(candidates[0].evaluation._rows)
        parts.append(f"{missed or 'None'} of {counted(total, 'case')} fell short")
    return ". ".join(parts) or f"{len(candidates)} models ran the same cases"


def shown_metrics(found: Measured) -> list[str]:
    """The scorers, the usual metrics that mean something here, and any other that has a gate."""
    evaluation = found.evaluation
    usual = [n for n in evaluation._meaningful if n in METRICS and "cases" in METRICS[n].summaries]
    # Where scorers are the measure, a label may only be the kind of a case.
    if evaluation._scored.scores and "accuracy" in usual and "accuracy" not in found.limits:
        usual.remove("accuracy")
    return list(dict.fromkeys([*evaluation._scored.scores, *usual, *found.limits]))


def score_rows(candidates: Sequence[Measured]) -> list[list[str]]:
    """A row for each metric, and a column for each model. One model gets intervals too."""
    names = dict.fromkeys(name for found in candidates for name in shown_metrics(found))
    rows = [[name, *(_figure(c.evaluation, name) for c in candidates)] for name in names]
    header = ["metric", *shorten_apart([found.heading for found in candidates], 40)]
    if len(candidates) > 1:
        return [header, *rows]
    only = candidates[0].evaluation
    measures = only._scored.metric_table().measures
    for row in rows:
        name = row[0]
        bounds = (_figure(only, name, bound) for bound in only.intervals.get(name) or ())
        cases = measures[name].sample(only._rows) if name in measures else only._rows
        row += [" to ".join(bounds), f"{len(cases):,}"]
    return [[*header, "95% interval", "cases"], *rows]


def _figure(evaluation: Evaluation, name: str, value: float | None = None) -> str:
    value = evaluation.metrics.get(name) if value is None else value
    metric = evaluation._scored.metric_table().definitions.get(name) or METRICS[name]
    return metric.text(value)


def misses(found: Measured) -> dict[int, list[str]]:
    """By a case's place in the evaluation, the metrics on which it fell short.

    True is good, unless the metric has a ceiling. A number falls short if it is under its floor.
    """
    evaluation, missed = found.evaluation, dict[int, list[str]]()
    table = evaluation._scored.metric_table()
    for name in (*evaluation._scored.scores, *{"accuracy"} & set(shown_metrics(found))):
        (values, among), (floor, ceiling) = (
            table.measures[name],
            found.limits.get(name, (None, None)),
        )
        if name in table.rates:
            short = values if floor is None and ceiling is not None else ~values
        elif floor is not None:
            short = values < floor
        else:
            continue
        for place in (short if among is None else short & among)[evaluation._rows].nonzero()[0]:
            missed.setdefault(int(place), []).append(name)
    return dict(sorted(missed.items()))


def miss_notes(found: Measured, most: int = 6) -> list[str]:
    """A line for each metric that some cases fell short on."""
    ids, by_metric = found.evaluation.tickets["id"].tolist(), dict[str, list[str]]()
    for place, names in misses(found).items():
        for name in names:
            by_metric.setdefault(name, []).append(shorten(ids[place], 40))
    return [
        f"{counted(len(cases), 'case')} missed {name}: {', '.join(cases[:most])}"
        + (", …" if len(cases) > most else ".")
        for name, cases in by_metric.items()
    ]


def label_rows(found: Measured) -> list[list[str]]:
    """The scores for each label, which is the kind of a case."""
    evaluation = found.evaluation
    metric_table = evaluation._scored.metric_table()
    names = [n for n in shown_metrics(found) if n in evaluation._scored.scores or n == "accuracy"]
    rows = [["label", "cases", *names]]
    for label, places in evaluation.tickets.groupby("label").indices.items():
        metrics: Mapping[str, float | None] = metric_table.metrics(evaluation._rows[places])
        figures = (metric_table.definitions[name].text(metrics[name]) for name in names)
        rows.append([str(label), f"{len(places):,}", *figures])
    return rows
