"""HTML from templates. Every value is escaped, unless its template says otherwise."""

from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

_MOST_EVENTS = 80
_LONGEST_DETAIL = 1200

_templates = Environment(
    loader=PackageLoader("wfkit.display"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def summary_html(title: str, rows: Sequence[Sequence[str]], notes: Sequence[str]) -> str:
    return page_html("summary.html", title=title, rows=rows, notes=notes)


def trace_html(headline: str, events: Sequence[tuple[float, str, str, str]]) -> str:
    """Rows of (seconds, node, kind, detail). A long detail folds away behind its first line."""
    rows = []
    for seconds, node, kind, detail in events[:_MOST_EVENTS]:
        line = detail.partition("\n")[0][:140]
        more = detail[:_LONGEST_DETAIL] + ("…" if len(detail) > _LONGEST_DETAIL else "")
        rows.append((f"{1000 * seconds:.1f}", node, kind, line, more if line != detail else ""))
    hidden = len(events) - len(rows)
    return page_html("trace.html", headline=headline, rows=rows, hidden=hidden)


def page_html(template: str, /, **values: Any) -> str:
    return _templates.get_template(template).render(**values)
