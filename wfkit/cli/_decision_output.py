"""A decision and its reasons, as `wfkit eval` and `wfkit tune` print them."""

import re
from collections.abc import Iterable, Sequence
from textwrap import fill

from wfkit._errors import printable
from wfkit.display._text import text_table
from wfkit.evaluation.report import _model_rows as tables
from wfkit.evaluation.report._decision import ReportDecision
from wfkit.evaluation.suite._candidate_result import CandidateResult, Measured

_WIDTH = 100
_COMMAND = re.compile("`[^`]*`")


def wrapped(text: str, indent: str = "") -> str:
    """A command between backticks stays on one line, so that it can be copied."""
    bound = _COMMAND.sub(lambda command: command[0].replace(" ", "\0"), printable(text))
    lines = fill(
        bound,
        _WIDTH,
        initial_indent=indent,
        subsequent_indent=" " * len(indent),
        break_on_hyphens=False,
        break_long_words=False,
    )
    return lines.replace("\0", " ")


def bullets(notes: Iterable[str]) -> list[str]:
    return [wrapped(note, "- ") for note in notes]


def section(heading: str, *lines: str) -> list[str]:
    return ["", heading, *lines] if lines else []


def table_section(heading: str, rows: Sequence[Sequence[str]]) -> list[str]:
    return section(heading, text_table(rows)) if rows else []


def decision_lines(decision: ReportDecision) -> list[str]:
    lines = ["", wrapped(f"{decision.headline}."), wrapped(decision.promise), ""]
    figures = decision.figures
    value, name = (max(len(figure[part]) for figure in figures) for part in (0, 1))
    lines += [wrapped(f.detail, f"  {f.value:>{value}} {f.name:<{name}}  ") for f in figures]
    if remarks := [*decision.remarks, *filter(None, [decision.test_note])]:
        lines += ["", *map(wrapped, remarks)]
    return [*lines, "", wrapped(decision.next_step, "Next: ")]


def comparison_lines(decision: ReportDecision, candidates: Sequence[CandidateResult]) -> list[str]:
    if len(candidates) < 2:
        return []
    verdicts = [verdict.sentence for verdict in tables.verdicts(candidates, decision.candidate)]
    reasons = bullets(filter(None, [decision.reason, *verdicts]))
    return section("The models", text_table(tables.model_rows(candidates)), *reasons)


def evidence_lines(candidate: CandidateResult) -> list[str]:
    """The test of its threshold, and where the tickets go."""
    advice, setting = candidate.advice, candidate.setting()
    lines = section(f"The test of {candidate.heading}", wrapped(str(advice)))
    if targets := advice._target_rows():
        lines.append(text_table(targets))
    lines += table_section(f"Queues at {setting}", tables.shown_queue_rows(candidate))
    return lines + field_lines(candidate, f"Fields at {setting}")


def threshold_lines(candidate: CandidateResult) -> list[str]:
    held = tables.held(candidate)
    heading = f"By threshold, with {held}" if held else "By threshold"
    return table_section(heading, tables.threshold_rows(candidate, 6))


def field_lines(found: Measured, heading: str) -> list[str]:
    fields = (found.shown if isinstance(found, CandidateResult) else found.evaluation)._fields
    if not fields.names:
        return []
    return section(heading, text_table(fields.rows()), *bullets(fields.commonest_confusions()))
