"""Tools that search and read the documents in a folder."""

import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from wfkit._errors import InputError, WfkitError, listing, require_extra, suggestion
from wfkit.agents._index import HybridIndex, KeywordIndex, check_embedder
from wfkit.engine.tools._tool import Tool

_KINDS = (".md", ".txt", ".rst", ".pdf")
_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]
_MOST_NAMES = 30
_PASSAGE, _PAGE, _HITS, _MOST_BYTES = 1000, 6000, 4, 50_000_000


class _IndexedDocuments(NamedTuple):
    """A folder's texts and their search index, as they were when it was last read."""

    texts: dict[str, str]
    problems: dict[str, str]
    passages: list[tuple[str, str]]
    search: KeywordIndex | HybridIndex


class Folder:
    """A folder's documents, read again when one changes. No name leads outside the folder."""

    def __init__(self, path: str | os.PathLike[str], embed: str | None = None) -> None:
        self._path, self._lock = Path(path).expanduser().resolve(), Lock()
        if not self._path.is_dir():
            raise InputError(f"There is no folder {path}. Name one with {', '.join(_KINDS)} files.")
        self._stamps, self._embed = self._files(), embed
        self._indexed: _IndexedDocuments | None = None
        if any(name.lower().endswith(".pdf") for name in self._stamps):
            require_extra(f"A PDF in {path}", "pdf", "pypdf")
        if embed:
            check_embedder(embed)
            # Now, or the download and the vectors would count against the first run's deadline.
            self._current()

    def search(self, query: str) -> list[tuple[str, str]]:
        """The passages that fit best, each after its document's name."""
        indexed = self._current()
        return [indexed.passages[place] for place in indexed.search.best(query, _HITS)]

    def names(self) -> list[str]:
        return list(self._current().texts)

    def read(self, name: str) -> str:
        indexed = self._current()
        if name not in indexed.texts:
            missing = f'There is no document "{name:.80}". {suggestion(name, indexed.texts)}'
            raise WfkitError(indexed.problems.get(name, missing))
        return indexed.texts[name]

    def _files(self) -> dict[str, tuple[int, int]]:
        files = {}
        for file in sorted(self._path.rglob("*")):
            name = file.relative_to(self._path).as_posix()
            wanted = file.suffix.lower() in _KINDS and "/." not in f"/{name}" and file.is_file()
            if wanted and file.resolve().is_relative_to(self._path):
                files[name] = file.stat().st_mtime_ns, file.stat().st_size
        return files

    def _current(self) -> _IndexedDocuments:
        with self._lock:
            if (stamps := self._files()) != self._stamps or self._indexed is None:
                texts, problems = {}, {}
                for name in stamps:
                    try:
                        texts[name] = _text(self._path / name)
                    except Exception as error:  # A damaged PDF can raise anything.
                        problems[name] = f"{name} cannot be read: {error}"
                        warnings.warn(f"{problems[name]}. It is left out.", stacklevel=1)
                passages = [(name, p) for name, text in texts.items() for p in _passages(text)]
                named = [f"{name} {passage}" for name, passage in passages]
                index = HybridIndex(named, self._embed) if self._embed else KeywordIndex(named)
                self._indexed = _IndexedDocuments(texts, problems, passages, index)
                self._stamps = stamps
            return self._indexed


def _text(file: Path) -> str:
    if file.stat().st_size > _MOST_BYTES:
        raise ValueError(f"it has more than {_MOST_BYTES // 10**6} MB")
    if file.suffix.lower() == ".pdf":
        from pypdf import PdfReader

        return "\n\n".join(page.extract_text() for page in PdfReader(file).pages)
    from charset_normalizer import from_bytes

    if (text := from_bytes(file.read_bytes(), cp_isolation=_ENCODINGS).best()) is None:
        raise ValueError("it is not text in UTF-8, UTF-16, GB18030 or Windows-1252")
    return "\n".join(str(text).splitlines())


def _passages(text: str) -> Iterator[str]:
    """Whole paragraphs where they fit. A heading begins a new passage."""
    passage = ""
    for paragraph in map(str.strip, re.split(r"\n\s*\n", text)):
        for start in range(0, len(paragraph), _PASSAGE):
            piece = paragraph[start : start + _PASSAGE]
            if passage and (piece.startswith("#") or len(passage) + len(piece) > _PASSAGE):
                yield passage
                passage = ""
            passage = f"{passage}\n\n{piece}".lstrip()
    if passage:
        yield passage


def document_tools(
    folder: str | os.PathLike[str], *, embed: str | None = None, hint: bool = False
) -> list[Tool]:
    """`search_documents` and `read_document`, for the text, Markdown and PDF files in a folder.

    embed: an embedding model on the Hugging Face Hub or in a folder, to search by meaning as well
        as by words. The nearest passages then come back even if none answers the query.
    hint: whether a search that finds nothing raises an error that lists the documents, from which
        an agent can go on. Otherwise it gives an empty list.
    """
    documents = Folder(folder, embed)

    def search_documents(query: str) -> list[dict[str, str]]:
        """Find passages in our own documents, by a few key words."""
        found = documents.search(query)
        if hint and not found and (names := documents.names()):
            raise WfkitError(
                "No passage has these words. Search with other words for the same thing, or read "
                f"one of these documents: {listing(names, _MOST_NAMES)}."
            )
        return [{"document": name, "text": text} for name, text in found]

    def read_document(name: str, page: int = 1) -> dict[str, object]:
        """Read a page of a document that a search has named."""
        text = documents.read(name)
        pages = max(1, -(-len(text) // _PAGE))
        if not 1 <= page <= pages:
            raise WfkitError(f"{name} has pages 1 to {pages}.")
        return {"text": text[(page - 1) * _PAGE : page * _PAGE], "pages": pages}

    return [Tool(search_documents), Tool(read_document)]
