"""Long-term memory: facts about each user, searched only when a message calls for it."""

import os
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from wfkit._errors import InputError
from wfkit.agents._database import Layout, opened, storable
from wfkit.agents._guards import blocked
from wfkit.agents._index import KeywordIndex, check_embedder, nearest
from wfkit.engine._context import Context
from wfkit.engine.tools._tool import Tool
from wfkit.tickets._mask import mask

_Path = str | os.PathLike[str]
_LAYOUT = Layout(
    "a memory file",
    int.from_bytes(b"wfkM"),
    (
        "CREATE TABLE memories (id INTEGER PRIMARY KEY AUTOINCREMENT, user TEXT NOT NULL, "
        "text TEXT NOT NULL, time TEXT NOT NULL, UNIQUE (user, text))",
    ),
)
_KEYWORDS = (
    *("remember", "last time", "earlier", "previous", "previously", "again", "usual", "told you"),
    *("记得", "上次", "之前", "以前", "说过", "照旧", "老样子"),
)
_CHECK = "Does answering this message need something that the user said in an earlier conversation?"
_VERDICTS = {"no": "the message is enough", "yes": "it refers to their past, or their preferences"}
_RERANK = "Give the numbers of the {} memories that help most with the message, the best first."
_HITS, _KEPT, _LONGEST = 5, 2, 2000


class Memory:
    """Facts by user, in a SQLite file.

    path: the file, or a function of the workflow's `world` that gives it. Only in the second case
        does an evaluation write to it, in its throwaway world.
    user: the key of the state that names the user.
    keywords: phrases that call for a search.
    check: whether the model for the role "memory" is asked about a message without any of them.
    threshold: the name of a parameter. Below it, the model's "no" does not spare the search.
    embed: a local embedding model to search with, in place of BM25.
    mask: whether personal data is masked in what is stored and in what a model reads.
    """

    def __init__(
        self,
        path: _Path | Callable[[Any], _Path],
        *,
        user: str = "user",
        keywords: Iterable[str] = _KEYWORDS,
        check: bool = True,
        threshold: str | None = None,
        embed: str | None = None,
        mask: bool = True,
    ) -> None:
        self._path = path if callable(path) else Path(path).expanduser().absolute()
        self._user, self._check, self._embed, self._mask = user, check, embed, mask
        self._threshold = threshold
        self._has_keyword = blocked(*[keywords] if isinstance(keywords, str) else keywords)
        if embed:
            check_embedder(embed)
        self._searcher, self._saver = self._tools()

    def recall(self, ctx: Context, message: str) -> list[str]:
        """The user's two memories that help most, or none if the message needs none."""
        user, message, why = self._user_of(ctx), self._screened(message), None
        if self._has_keyword(message):
            why = "keyword"
        elif self._check:
            guess = ctx.classify(message, _VERDICTS, instructions=_CHECK, role="memory")
            if guess.label == "yes":
                why = "model"
            elif self._threshold and not ctx.passes(
                guess.confidence or 0, self._threshold, label="no"
            ):
                why = "unsure"
        hits: list[str] = ctx.call(self._searcher, user=user, query=message) if why else []
        kept = _reranked(ctx, message, hits) if len(hits) > _KEPT else hits
        ctx.note("recall", why=why, hits=len(hits), kept=kept)
        return kept

    def search(self, ctx: Context, message: str) -> list[str]:
        """Up to five of the user's memories, the best first. No model is asked."""
        user, message = self._user_of(ctx), self._screened(message)
        return list(ctx.call(self._searcher, user=user, query=message))

    def remember(self, ctx: Context, fact: str) -> None:
        """Store a fact about the run's user. It is taken back if the run fails."""
        ctx.call(self._saver, user=self._user_of(ctx), fact=self._screened(fact))

    def add(self, user: object, fact: str) -> None:
        """Store a fact from outside a run."""
        self._add(self._file(), str(user), self._screened(fact))

    def facts(self, user: object) -> list[str]:
        """All that is stored about a user, the latest first."""
        return _facts(self._file(), str(user))

    def forget(self, user: object) -> None:
        """Erase all that is stored about a user."""
        with opened(self._file(), _LAYOUT) as db:
            db.execute("DELETE FROM memories WHERE user = ?", (storable(str(user)),))

    def _tools(self) -> tuple[Tool, Tool]:
        def search(user: str, query: str, *, world: Any) -> list[str]:
            facts = _facts(self._file(world), user)
            if self._embed:
                return [facts[n] for n in nearest(self._embed, facts, query, _HITS)]
            # "As last time" shares no word with what it refers to.
            return [facts[n] for n in KeywordIndex(facts).best(query, _HITS)] or facts[:_HITS]

        def save(user: str, fact: str, *, world: Any) -> int | None:
            return self._add(self._file(world), user, fact)

        def unsave(id_: int | None, *, world: Any) -> None:
            with opened(self._file(world), _LAYOUT) as db:
                db.execute("DELETE FROM memories WHERE id = ?", (id_,))

        def save_here(user: str, fact: str) -> int | None:
            return save(user, fact, world=None)

        # A tool that takes `world` really runs in an evaluation, so a fixed file's must not.
        saver = save if callable(self._path) else save_here
        return (
            Tool(search, name="search_memory", timeout=None),
            Tool(saver, name="remember", undo=unsave, idempotent=True, timeout=None),
        )

    def _file(self, world: Any = None) -> _Path:
        if not callable(self._path):
            return self._path
        if world is None:
            raise InputError("This memory's file is in a workflow's world, and none is at hand.")
        return self._path(world)

    def _add(self, file: _Path, user: str, fact: str) -> int | None:
        """The new row, or None if the fact was known."""
        if not fact.strip() or len(fact) > _LONGEST:
            raise InputError(f"A fact has 1 to {_LONGEST:,} characters, not {len(fact.strip()):,}.")
        row = storable(user), storable(fact.strip()), datetime.now(UTC).isoformat("T", "seconds")
        with opened(file, _LAYOUT) as db:
            added = db.execute("INSERT OR IGNORE INTO memories VALUES (NULL, ?, ?, ?)", row)
            return added.lastrowid if added.rowcount else None

    def _screened(self, text: str) -> str:
        if not isinstance(text, str):
            raise InputError(f"Memory takes text, not {type(text).__name__}.")
        return mask(text) if self._mask else text

    def _user_of(self, ctx: Context) -> str:
        if ctx.state.get(self._user) in (None, ""):
            raise InputError(f'Memory is kept by user, but the state has no "{self._user}".')
        return str(ctx.state[self._user])


def _facts(file: _Path, user: str) -> list[str]:
    if not Path(file).exists():
        return []
    with opened(file, _LAYOUT) as db:
        query = "SELECT text FROM memories WHERE user = ? ORDER BY id DESC"
        return [text for (text,) in db.execute(query, (storable(user),))]


def _reranked(ctx: Context, message: str, hits: list[str]) -> list[str]:
    """A model's choice. Where it names too few, the order of the search stands."""
    listed = "\n".join(f"{n}. {' '.join(hit.split())}" for n, hit in enumerate(hits, 1))
    chosen = ctx.extract(
        f"Message: {message}\n\nMemories:\n{listed}",
        {"best": list[int]},
        instructions=_RERANK.format(_KEPT),
        role="rerank",
        tries=1,
    )
    named = [hits[n - 1] for n in chosen.value["best"] if 0 < n <= len(hits)] if chosen else []
    return list(dict.fromkeys([*named, *hits]))[:_KEPT]
