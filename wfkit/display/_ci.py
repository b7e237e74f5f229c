"""What a CI system reads: JUnit XML, and Markdown for a pull request."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from wfkit._errors import printable

_MARKUP = re.compile(r"[\\`*\[\]<>|#!~&$]|(?<![^\W_])_|_(?![^\W_])|:(?=//|\w+:)|(?<=www)\.|^[-+=]")


def junit_xml(title: str, cases: Sequence[tuple[str, str, bool, str]], stopped: str | None) -> str:
    """Cases are (class, name, passed, message). A run that `stopped` early is one error."""
    counts = {
        "tests": len(cases) + bool(stopped),
        "failures": sum(not passed for _, _, passed, _ in cases),
        "errors": int(bool(stopped)),
    }
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", {k: str(v) for k, v in counts.items()})
    suite.set("name", printable(title))
    for group, name, passed, message in cases:
        case = SubElement(suite, "testcase", classname=printable(group), name=printable(name))
        if passed:
            SubElement(case, "system-out").text = printable(message)
        else:
            SubElement(case, "failure", message=printable(message))
    if stopped:
        case = SubElement(suite, "testcase", classname="wfkit", name="the run finishes")
        SubElement(case, "error", message=printable(stopped))
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n'


def markdown(
    title: str, lead: str, tables: Sequence[Sequence[Sequence[str]]], notes: Sequence[str]
) -> str:
    parts = [f"### {_text(title)}", *filter(None, [_text(lead)])]
    for head, *rows in tables:
        lines = [list(map(_text, head)), ["---"] * len(head), *(map(_text, row) for row in rows)]
        parts.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
    return "\n\n".join([*parts, "\n".join(f"- {_text(note)}" for note in notes)]) + "\n"


def _text(text: str) -> str:
    """One line with no markup or link. A word joiner keeps @name from calling on anyone."""
    return _MARKUP.sub(r"\\\g<0>", printable(" ".join(text.split()))).replace("@", "@\u2060")
