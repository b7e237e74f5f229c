"""Showing that a slow step is under way: in a terminal, in a notebook or in a log."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from html import escape
from threading import Event, Thread
from time import time

_SHOWN_AFTER, _LOGGED_AFTER, _REDRAWN_EVERY = 1.0, 2.0, 0.25
"""In seconds."""
_UNCOUNTED = "{desc} [{elapsed}]"
_COUNTED = "{desc}: {n:,} of {total:,} [{elapsed}, {remaining} left]"


@dataclass
class ProgressStep:
    """Work under way. If it has a `total`, the worker keeps `done` up to date."""

    title: str
    total: int | None
    done: int = 0
    started: float = field(default_factory=time)
    ended: Event = field(default_factory=Event)

    def advance(self) -> None:
        self.done += 1

    @property
    def form(self) -> str:
        """For tqdm, which can estimate the time left once something is done."""
        return _COUNTED if self.total and self.done else _UNCOUNTED


@contextmanager
def progress(title: str, total: int | None = None) -> Iterator[ProgressStep]:
    """Show the step if it turns out to be slow, unless TQDM_DISABLE is set. Also a decorator.

    A thread does the showing, so the clock runs on during one long call, such as a fit.
    """
    step = ProgressStep(title, total)
    if os.environ.get("TQDM_DISABLE") or sys.stderr is None:
        yield step
        return
    shower = Thread(target=_show, args=[step], name="progress", daemon=True)
    shower.start()
    try:
        yield step
    finally:
        step.ended.set()
        shower.join()


def _show(step: ProgressStep) -> None:
    if not step.ended.wait(_SHOWN_AFTER):
        with suppress(OSError, ValueError):  # The stream is closed, which must not stop the work.
            _display()(step)


def _display() -> Callable[[ProgressStep], None]:
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        return _in_notebook
    return _in_terminal if sys.stderr.isatty() else _in_log


def _redraws(step: ProgressStep) -> Iterator[None]:
    yield
    while not step.ended.wait(_REDRAWN_EVERY):
        yield


def _in_terminal(step: ProgressStep) -> None:
    from tqdm import tqdm

    with tqdm(desc=step.title, total=step.total, leave=False, bar_format="{desc}") as bar:
        bar.start_t = step.started
        for _ in _redraws(step):
            bar.n, bar.bar_format = step.done, step.form + (" |{bar:20}|" if step.done else "")
            bar.refresh()


def _in_notebook(step: ProgressStep) -> None:
    """An output that is emptied at the end. What is written to stderr would stay, in red."""
    from IPython.display import DisplayHandle
    from tqdm import tqdm

    output = DisplayHandle()
    draw = output.display
    for _ in _redraws(step):
        elapsed = time() - step.started
        text = tqdm.format_meter(
            step.done, step.total or 0, elapsed, None, step.title, bar_format=step.form
        )
        share = f' value="{step.done}" max="{step.total}"' if step.done else ""
        html = f"<label><progress{share}></progress> {escape(text)}</label>"
        draw({"text/plain": text, "text/html": html}, raw=True)
        draw = output.update
    draw({"text/plain": "", "text/html": ""}, raw=True)


def _in_log(step: ProgressStep) -> None:
    if not step.ended.wait(_LOGGED_AFTER - _SHOWN_AFTER):
        sys.stderr.write(f"{step.title}...\n")
        sys.stderr.flush()
