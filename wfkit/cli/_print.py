"""What `wfkit eval` prints."""

import json
from pathlib import Path
from textwrap import fill

from wfkit.display._text import printable, text_table
from wfkit.evaluation._report import as_json, comparison, shared_notes
from wfkit.evaluation._run_suite import SuiteResult

_FORMAT = 1


def print_json(result: SuiteResult, report: Path) -> None:
    document = {
        "format": _FORMAT,
        "tickets": result.counts,
        "labels": result.labels,
        "candidates": [as_json(finding) for finding in result.findings],
        "notes": shared_notes(result.notes, result.findings),
        "report": str(report),
    }
    print(json.dumps(document, allow_nan=False))


def print_text(result: SuiteResult, report: Path) -> None:
    findings = result.findings
    lines = [result.title, *map(_wrapped, shared_notes(result.notes, findings))]
    for finding in findings:
        sweep = finding.sweep
        lines += ["", finding.heading, text_table(sweep._summary(11 if len(findings) == 1 else 6))]
        lines += [_wrapped(note, "  ") for note in (*sweep.notes, finding.bill)]
        lines.append(_wrapped(str(finding.advice)))
    lines += ["", f"At {findings[0].setting}", text_table(comparison(findings))]
    print(printable("\n".join([*lines, "", f"Report: {report}"])))


def _wrapped(text: str, indent: str = "") -> str:
    return fill(text, 100, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)
