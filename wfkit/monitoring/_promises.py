"""Each promise of a policy, as a sequence of observations from the random sample."""

from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from wfkit._errors import listing
from wfkit.engine._policy import Policy
from wfkit.engine.store._audit_tables import DrawnRun
from wfkit.engine.store._corrections import comparable

TO_PEOPLE = "share to people"


class Finding(Enum):
    """What one run says about one promise."""

    RIGHT = auto()
    WRONG = auto()
    UNANSWERED = auto()
    """It may be either."""
    NOT_WRONG = auto()
    """Its true label is unknown, but it cannot count against the promise."""
    UNRELATED = auto()


class Promise(NamedTuple):
    """A limit on a rate, with what each run says about it, in the order of starting."""

    name: str
    limit: float
    findings: Sequence[Finding] = ()
    started: Sequence[str] = ()
    runs: Sequence[DrawnRun] = ()
    """The run of each finding, if the promise needs true labels."""
    obstacle: str | None = None
    """Why no audit can test it."""


def promises(
    policy: Policy, drawn: Sequence[DrawnRun], handled: Sequence[tuple[str, bool]]
) -> Iterator[Promise]:
    """`handled` has the start of every run under the policy, and whether it was automatic."""
    audits = [run for run in drawn if run.automatic]
    if policy.max_error is not None:
        yield _error_promise(policy, policy.max_error, audits)
    for bound in policy.bounds:
        kind, name, limit = bound["kind"], str(bound["name"]), bound["limit"]
        if kind == "miss":
            # People's tickets count only if drawn too, so that both kinds are sampled alike.
            yield _promise(f"misses of {name}", limit, drawn, partial(_miss, name))
        elif kind == "arrival":
            arrivals = [run for run in audits if _route_taken(run) == name]
            yield _promise(f"wrong arrivals in {name}", limit, arrivals, _route)
        else:
            obstacle = f"A bound of the kind {listing([kind])} needs a newer wfkit."
            yield Promise(f"{kind} of {name}", limit, obstacle=obstacle)
    if policy.max_human is not None:
        findings = [Finding.RIGHT if automatic else Finding.WRONG for _, automatic in handled]
        yield Promise(TO_PEOPLE, policy.max_human, findings, [start for start, _ in handled])


def _error_promise(policy: Policy, limit: float, audits: Sequence[DrawnRun]) -> Promise:
    name, fields = f"{policy.error} error", policy._judged_fields()
    if policy.error == "route":
        return _promise(name, limit, audits, _route)
    if policy.error == "label":
        return _promise(name, limit, audits, partial(_fields, ["label"]))
    if policy.error == "all_fields":
        if not all(run.terms.fields for run in audits):
            obstacle = 'The policy and its workflow do not name the fields of "all_fields".'
            return Promise(name, limit, obstacle=obstacle)
        return _promise(name, limit, audits, lambda run: _fields(["label", *run.terms.fields], run))
    if not fields or (audits and not any(policy.error in run.given for run in audits)):
        obstacle = (
            f"{listing([policy.error])} is a scorer and no field of the runs, so a true label does "
            "not tell it. Evaluate newly labelled tickets with that scorer, and use wk.drift."
        )
        return Promise(name, limit, obstacle=obstacle)
    return _promise(name, limit, audits, partial(_fields, fields))


def _promise(
    name: str, limit: float, runs: Sequence[DrawnRun], judge: Callable[[DrawnRun], Finding]
) -> Promise:
    return Promise(name, limit, list(map(judge, runs)), [run.started for run in runs], runs)


def _fields(names: Sequence[str], run: DrawnRun) -> Finding:
    if any(name not in run.given for name in names):  # The run gave no value, which is never right.
        return Finding.WRONG
    answered = [name for name in names if name in run.truth]
    if any(comparable(run.truth[name]) != comparable(run.given[name]) for name in answered):
        return Finding.WRONG
    return Finding.RIGHT if len(answered) == len(names) else Finding.UNANSWERED


def _route_taken(run: DrawnRun) -> str:
    return run.terms.route_of(str(run.given["label"])) if run.route is None else run.route


def _route(run: DrawnRun) -> Finding:
    if "label" not in run.truth:
        return Finding.UNANSWERED
    is_right = run.terms.route_of(str(run.truth["label"])) == _route_taken(run)
    return Finding.RIGHT if is_right else Finding.WRONG


def _miss(label: str, run: DrawnRun) -> Finding:
    went_elsewhere = run.automatic and comparable(run.given["label"]) != comparable(label)
    if "label" not in run.truth:
        return Finding.UNANSWERED if went_elsewhere else Finding.NOT_WRONG
    if comparable(run.truth["label"]) != comparable(label):
        return Finding.UNRELATED
    return Finding.WRONG if went_elsewhere else Finding.RIGHT
