"""A few runs that stand for many, since a trace takes far longer to read than an outcome."""

from collections import defaultdict
from collections.abc import Iterable

from wfkit.evaluation.runner._outcome import Outcome

_ABOUT = 300


def examples(outcomes: Iterable[Outcome]) -> list[Outcome]:
    """The first runs of each way through the workflow: at least one, and a few hundred in all."""
    ways: dict[object, list[Outcome]] = defaultdict(list)
    for o in outcomes:
        ways[o.path, o.status, o.llm_calls, o.fell_back, o.provider_failed].append(o)
    return [outcome for alike in ways.values() for outcome in alike[: _ABOUT // len(ways) + 1]]
