"""Property tests for your own routing. docs/guides/testing.md shows how to use them."""

# The modules below import hypothesis, so it is checked for first.
# ruff: noqa: E402
from wfkit._errors import require_extra as _require_extra

_require_extra("wfkit.testing", "testing", "hypothesis")

from wfkit.testing._check import check
from wfkit.testing._invariants import (
    INVARIANTS,
    every_run_ends,
    higher_threshold_never_automates_more,
    low_confidence_reaches_a_person,
    no_risky_tool_runs_unapproved,
    only_declared_edges,
    runs_share_no_state,
)
from wfkit.testing._strategies import hostile_models, tickets

__all__ = [
    "INVARIANTS",
    "check",
    "every_run_ends",
    "higher_threshold_never_automates_more",
    "hostile_models",
    "low_confidence_reaches_a_person",
    "no_risky_tool_runs_unapproved",
    "only_declared_edges",
    "runs_share_no_state",
    "tickets",
]
