"""HTML in a column of text, as plain text."""

import html
import re
from collections import Counter

import pandas as pd

from wfkit.tickets._cells import Texts
from wfkit.tickets._limits import MOST_NESTING

_BLOCKS = "p,div,br,li,tr,h1,h2,h3,h4,h5,h6,blockquote,pre,hr"
_TAGS = f"{_BLOCKS},html,head,body,meta,table,ul,ol,span,font,b,i,strong,em,a".replace(",", "|")
_MARKUP = rf"<(?i:/(?:{_TAGS})>|br ?/?>)"
_DOCUMENT = re.compile(rf"(?is)\s*<(?:!doctype|{_TAGS})[\s/>].*>\s*\Z")
_TAG = re.compile(r"<(/?)([a-z][a-z0-9:-]*)")
_NEED_NO_END = re.compile("br|hr|img|meta|link|input|col|wbr|p|li|dd|dt|tr|td|th|option")
_FEWEST_PAGES = 2


def html_cells(cells: Texts) -> tuple[Texts, Texts]:
    """The cells that are HTML, and those that only have its entities, such as "&amp;".

    A ticket that only mentions a tag is neither, unless most of its column is HTML.
    """
    pages = cells[cells.str.contains(_MARKUP)]
    if len(pages) >= _FEWEST_PAGES and 2 * len(pages) > (cells != "").sum():
        return pages, cells[~cells.index.isin(pages.index) & cells.str.contains(r"&#?\w+;")]
    documents = pages[[bool(_DOCUMENT.match(cell)) for cell in pages]] if len(pages) else pages
    return documents, cells.iloc[:0]


def as_plain_text(pages: Texts, escaped: Texts) -> Texts:
    cells: Texts = pd.concat([pages.map(_page_text), escaped.map(html.unescape)])
    return cells


def is_too_nested(page: str) -> bool:
    """The parser's time and memory grow with the number of elements that are open at each tag."""
    if page.count("<") ** 2 <= MOST_NESTING:
        return False
    unclosed: Counter[str] = Counter()
    depth = nesting = 0
    for is_end, name in _TAG.findall(page.lower()):
        if not _NEED_NO_END.fullmatch(name) and (unclosed[name] or not is_end):
            step = -1 if is_end else 1
            unclosed[name] += step
            depth += step
        nesting += depth
    return nesting > MOST_NESTING


def _page_text(page: str) -> str:
    from selectolax.lexbor import LexborHTMLParser

    tree = LexborHTMLParser(page)
    tree.strip_tags(["head", "script", "style"])
    for node in tree.css(f"{_BLOCKS},td,th"):
        gap = " " if node.tag in ("td", "th") else "\n"
        node.insert_before(gap)
        node.insert_after(gap)
    lines = (" ".join(line.split()) for line in (tree.text() or "").split("\n"))
    return "\n".join(filter(None, lines))
