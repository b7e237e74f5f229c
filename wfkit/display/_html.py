"""HTML from templates. Every value is escaped, unless its template says otherwise."""

import base64
import hashlib
import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from wfkit.display._text import excerpt

_MOST_EVENTS = 80
_TRACE_CHARACTERS = 60_000
"""Shared among the long details of a run."""
_LINE = 140
_COMMAND = re.compile(r"`((?:wfkit |--|\w+\.)[^`]*)`")
_SCRIPTS = ("slider.js", "ticket.js", "browser.js")


@cache
def _page_script() -> dict[str, str]:
    """The script of a report, and the hash by which the page allows it and no other."""
    folder = files("wfkit.display") / "templates" / "report"
    text = "\n".join((folder / name).read_text("utf-8") for name in _SCRIPTS)
    return {"text": text, "hash": base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}


_templates = Environment(
    loader=PackageLoader("wfkit.display"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals["page_script"] = _page_script
_templates.filters["split_at_commands"] = _COMMAND.split
_templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}


def summary_html(title: str, rows: Sequence[Sequence[str]], notes: Sequence[str]) -> str:
    return page_html("summary.html", title=title, rows=rows, notes=notes)


def trace_html(headline: str, events: Sequence[tuple[float, str, str, str]]) -> str:
    """Rows of (seconds, node, kind, detail). A long detail folds away behind its first line."""
    shown, rows = events[:_MOST_EVENTS], []
    allowance = _TRACE_CHARACTERS // max(1, sum(len(detail) > _LINE for *_, detail in shown))
    for seconds, node, kind, detail in shown:
        line = detail.partition("\n")[0]
        line = line if len(line) <= _LINE else f"{line[:_LINE]}…"
        more = "" if line == detail else excerpt(detail, allowance)
        rows.append((f"{1000 * seconds:.1f}", node, kind, line, more))
    hidden = len(events) - len(rows)
    return page_html("trace.html", headline=headline, rows=rows, hidden=hidden)


def page_html(template: str, /, **values: Any) -> str:
    return _templates.get_template(template).render(**values)
