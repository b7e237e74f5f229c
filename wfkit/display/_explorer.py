"""Sliders over a sweep. One script serves notebook and report, with no kernel or network."""

from collections.abc import Mapping
from html import escape
from typing import Any

from wfkit.display._html import page_html


class Explorer:
    """Shows itself in a notebook, also one that was saved or exported."""

    def __init__(self, title: str, view: Mapping[str, Any]) -> None:
        self._title, self._view = title, view

    def __repr__(self) -> str:
        return f"<sliders for {self._title}: show this in a notebook, or use save_report>"

    def _repr_html_(self) -> str:
        page = page_html("report/explorer.html", title=self._title, **self._view)
        return (
            '<div><p style="font-size:85%;opacity:.7">If no sliders show below, run this cell '
            "again or trust the notebook.</p>"
            f'<iframe sandbox="allow-scripts" title="Threshold explorer" srcdoc="{escape(page)}" '
            'style="width:100%;max-width:1100px;height:860px;border:1px solid #d9dee4"></iframe>'
            "</div>"
        )
