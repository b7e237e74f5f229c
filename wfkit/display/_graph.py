"""A workflow's graph as SVG and as Mermaid text, drawn offline."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from html import escape
from pathlib import Path
from textwrap import wrap

from wfkit._errors import InputError
from wfkit._paths import writable
from wfkit.display._text import display_width, shorten, shorten_apart

_LINE = 26
"""A node's name wraps at this width. Widths are in characters."""
_GAP = 4
_WIDEST_ROW = 90
"""Parallel branches that take more are drawn as one, since the text would shrink too far."""
_LOOP = {"color": "#d55e00", "fontcolor": "#d55e00"}
_FONT = "Helvetica,Arial,sans-serif"


class Diagram:
    """A graph that shows itself in a notebook. Many parallel branches are drawn as one."""

    def __init__(
        self,
        exits: Mapping[str, Sequence[str]],
        end: str,
        traffic: Mapping[tuple[str, str], int] | None = None,
        caption: str = "",
        remarks: Mapping[tuple[str, str], str] | None = None,
        narrow: bool = False,
    ) -> None:
        """A `narrow` graph fits a phone, by drawing fewer branches side by side."""
        shown = _merge_alike(exits, _WIDEST_ROW // 3 if narrow else _WIDEST_ROW)
        names = dict.fromkeys(
            [*shown.values(), *(shown.get(t, t) for ts in exits.values() for t in ts)]
        )
        # Names are users' text, so they only ever appear as escaped labels.
        ids = {name: f"n{number}" for number, name in enumerate(names)}
        labels = shorten_apart(["end" if name == end else name for name in names], 48)
        self._labels = dict(zip(ids.values(), labels, strict=True))
        self._end, self._caption, self._counted = ids.get(end), caption, traffic is not None
        self._edges: Counter[tuple[str, str]] = Counter()
        self._remarks: dict[tuple[str, str], str] = {}
        self._drawn_as: dict[tuple[str, str], tuple[str, str]] = {}
        """For each edge of the workflow, the one in `_edges` that stands for it."""
        for name, targets in exits.items():
            for target in targets:
                edge = ids[shown[name]], ids[shown.get(target, target)]
                self._drawn_as[name, target] = edge
                self._edges[edge] += (traffic or {}).get((name, target), 0)
                if remarks and (name, target) in remarks:
                    self._remarks[edge] = remarks[name, target]

    def _words(self, edge: tuple[str, str], count: str) -> list[str]:
        return [*filter(None, [count, self._remarks.get(edge)])]

    @property
    def mermaid(self) -> str:
        lines = ["flowchart TD"]
        for node, label in self._labels.items():
            text = re.sub(r"[^\w ]", lambda char: f"#{ord(char[0])};", label)
            lines.append(
                f'    {node}(["{text}"])' if node == self._end else f'    {node}["{text}"]'
            )
        for (source, target), count in self._edges.items():
            words = " ".join(self._words((source, target), str(count) if self._counted else ""))
            lines.append(f"    {source} -->{words and f'|{words}|'} {target}")
        return "\n".join(lines)

    @property
    def svg(self) -> str:
        text = self._drawn("svg").decode()
        return text[text.index("<svg") :]

    def _drawn(self, form: str) -> bytes:
        from pygraphviz import AGraph

        graph = AGraph(
            strict=False, directed=True, ranksep=0.42, nodesep=0.35, pad=0.15, fontname=_FONT
        )
        graph.graph_attr["size"] = "8.5,100"  # Inches. A wider graph shrinks to fit a notebook.
        graph.graph_attr.update(label=self._caption, labelloc="t", fontsize=11, fontcolor="#52606d")
        graph.node_attr.update(
            shape="box", style="rounded,filled", fillcolor="#e8f1f8", color="#0072b2",
            fontname=_FONT, fontsize=12, height=0.36, margin="0.16,0.05",
        )  # fmt: skip
        graph.edge_attr.update(color="#7b8794", arrowsize=0.7, fontname=_FONT, fontsize=10)
        for node, label in self._labels.items():
            look = {"shape": "oval", "fillcolor": "#f4f6f8"} if node == self._end else {}
            lines = (escape(line).replace("\\", "\\\\") for line in _lines(label))
            graph.add_node(node, label="\\n".join(lines), **look)
        order = {node: number for number, node in enumerate(self._labels)}
        ways_in = Counter(target for _, target in self._edges)
        busiest = max(self._edges.values(), default=0)
        for number, (edge, count) in enumerate(self._edges.items(), 1):
            look = {"style": "dashed", "color": "#cbd2d9"} if self._counted else {}
            if count:
                look = {"penwidth": f"{0.8 + 3.2 * count / busiest:.2f}"}
            # The explorer finds an edge by this id, and rewrites the first line of its label.
            look["id"] = f"edge{number}"
            shows_count = count or (self._counted and edge in self._remarks)
            if words := self._words(edge, f"{count:,}" if shows_count else ""):
                look["label"] = "\\n".join(f"\u00a0\u00a0{word}\u00a0" for word in words)
            source, target = edge
            if target != self._end and order[target] < order[source]:
                # Laid out forwards, so that a loop does not pull its nodes out of order.
                graph.add_edge(target, source, dir="back", **_LOOP | look)
            else:
                graph.add_edge(source, target, weight=8 if ways_in[target] == 1 else 1, **look)
        if form == "png" and not all(label.isascii() for label in self._labels.values()):
            from wfkit.display.plots._fonts import lacks_font

            lacks_font("".join(self._labels.values()))
        _load_fonts_quietly()
        return bytes(graph.draw(format=form, prog="dot"))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the picture as SVG or PNG, by the path's ending."""
        form = Path(path).suffix.lower().removeprefix(".")
        if form not in ("svg", "png"):
            raise InputError(f"A graph is saved as .svg or .png, and {path} is neither.")
        with writable(path, "the graph") as draft:
            draft.write_bytes(self._drawn(form))

    def __repr__(self) -> str:
        return self.mermaid

    def _repr_svg_(self) -> str:
        return self.svg

    def _repr_png_(self) -> bytes:
        """JupyterLab shows no SVG in a notebook that it does not trust yet."""
        return self._drawn("png")


@cache
def _load_fonts_quietly() -> None:
    """On first use, the wheel's own Fontconfig warns about a newer system's settings, from C."""
    from pygraphviz import AGraph

    with open(os.devnull, "w") as nowhere, os.fdopen(os.dup(2), "w") as stderr:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 2)
        try:
            AGraph(string="graph { a }").draw(format="svg", prog="dot")
        finally:
            os.dup2(stderr.fileno(), 2)


def _lines(name: str) -> list[str]:
    """A name that is only a little too long stays on one line."""
    if display_width(name) <= 1.25 * _LINE:
        return [name]
    return wrap(name, _LINE * len(name) // display_width(name))


def _merge_alike(exits: Mapping[str, Sequence[str]], widest: int) -> dict[str, str]:
    """What each node is shown as: itself, or one of a crowd with the same ways in and out."""
    entrances: dict[str, set[str]] = {}
    for name, targets in exits.items():
        for target in targets:
            entrances.setdefault(target, set()).add(name)
    crowds: dict[object, list[str]] = {}
    for name, targets in exits.items():
        crowds.setdefault((frozenset(entrances.get(name, ())), frozenset(targets)), []).append(name)
    shown = {name: name for name in exits}
    for crowd in crowds.values():
        widths = (max(map(display_width, _lines(name))) + _GAP for name in crowd)
        if len(crowd) > 1 and sum(widths) > widest:
            shown |= dict.fromkeys(crowd, f"{shorten(crowd[0], 28)} and {len(crowd) - 1} more")
    return shown
