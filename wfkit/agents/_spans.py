"""Telling hooks which agent makes a call, and why."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from wfkit.engine._context import Context
from wfkit.engine.observe._hooks import Span


@contextmanager
def attributed(ctx: Context, agent: str, reason: str | None = None) -> Iterator[None]:
    """Meanwhile each span of this branch has `agent` and `reason` in its data."""

    def add(span: Span) -> Iterator[None]:
        # A delegate's hook comes before its caller's, and what it has set stays.
        span.data = {"agent": agent, "reason": reason, **span.data}
        yield

    branch = ctx._branch
    outer = branch.hooks
    if outer:
        branch.hooks = replace(outer, hooks=[add, *outer.hooks])
    try:
        yield
    finally:
        branch.hooks = outer
