"""The decision that a report and the terminal open with: which model, where, and what next."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from wfkit._errors import counted
from wfkit.evaluation.recommend._recommendation import Recommendation
from wfkit.evaluation.recommend._wording import percent
from wfkit.evaluation.report._figures import KeyFigure, Tally, wrong_words
from wfkit.evaluation.report._next_step import next_step
from wfkit.evaluation.suite._candidate_result import CandidateResult


class ReportDecision(NamedTuple):
    """What to do, in plain words. Commands in them stand between backticks."""

    candidate: CandidateResult
    """The recommended one, or else the one that came closest."""
    is_recommended: bool
    status: str
    headline: str
    promise: str
    """What is guaranteed, or why nothing is, and where the figures were taken."""
    figures: list[KeyFigure]
    remarks: list[str]
    """What else a reader must know before acting."""
    next_step: str
    test_note: str
    """The test's own figures, if they differ from those of all the tickets."""
    reason: str
    """Why this candidate and no other. Empty if it had no rival."""


def decide(
    candidates: Sequence[CandidateResult],
    *,
    keep: str,
    policy: str = "policy.json",
    failed: Collection[str] = (),
    stopped: str = "",
) -> ReportDecision:
    """`keep` says how a recommendation gets into the file `policy`.

    `failed` are the headings of the candidates that failed a gate, and `stopped` says why the run
    ended early, if it did.
    """
    best = best_candidate(candidates, failed)
    evaluation = best.evaluation if best.advised is None else best.advised
    tally, setting = Tally(evaluation, best.advice.error), best.setting(evaluation)
    is_recommended = best.advice.threshold is not None and not best.result.simulated
    status, headline, promise = _verdict(best, setting, len(candidates))
    step, remarks = next_step(best, keep, policy), []
    if is_recommended and best.heading in failed:
        status, headline = "Failed a gate", f"Do not ship yet: {best.name} failed a gate"
        promise = f"The figures are at {setting}. {promise}"
        step, is_recommended = "Mend what the gate found, or change the gate.", False
    if stopped or best.partial:
        step = f"Finish the run. {candidates[-1].result._scored.runner.rerun_note()}"
    if stopped:
        remarks.append(stopped)
    if best.shown is not evaluation:
        remarks.append(
            f"You named {best.setting()}, so the details are shown there. It "
            f"{Tally(best.shown, best.advice.error).sentence}."
        )
    return ReportDecision(
        candidate=best,
        is_recommended=is_recommended,
        status=status,
        headline=headline,
        promise=promise,
        figures=tally.key_figures(),
        remarks=remarks,
        next_step=step,
        test_note=_test_note(best.advice, tally),
        reason=_reason(best, candidates, failed),
    )


def best_candidate(
    candidates: Sequence[CandidateResult], failed: Collection[str] = ()
) -> CandidateResult:
    """Any real model comes before a simulated one. Of equals, the first is taken."""

    def rank(candidate: CandidateResult) -> tuple[float, ...]:
        advice, metrics = candidate.advice, candidate.evaluation.metrics
        return (
            not candidate.result.simulated,
            not candidate.partial,
            advice.threshold is not None,
            candidate.heading not in failed,
            _merit(candidate)[0],
            metrics["accuracy"] or 0,
            -(metrics["llm_cost"] or 0),
        )

    return max(candidates, key=rank)


def _merit(candidate: CandidateResult) -> tuple[float, str]:
    """By the aim that chose its threshold: a score, and what the highest one means."""
    advice = candidate.advice
    if advice.threshold is None or candidate.advised is None:
        return advice.auto_rate or 0, "comes closest"
    if advice.max_human is not None:
        return -(advice.auto_error or 0), "is wrong least often"
    if advice._cost:
        return -(Tally(candidate.advised, advice.error).cost or 0), "costs least"
    return advice.auto_rate or 0, "automates the most"


def _verdict(best: CandidateResult, setting: str, models: int) -> tuple[str, str, str]:
    """The status, the headline and the promise."""
    advice, stamp = best.advice, " (simulated)" if best.result.simulated else ""
    shown = f"The figures are for {best.name}{stamp} at {setting}"
    if best.partial:
        headline = "No decision yet: the run stopped early"
        return "Partial", headline, f"{shown}, on {best.result._size}, and promise nothing."
    if best.result.simulated:
        found = "would be certified" if advice.certified else "is not certified"
        promise = f"{shown}, which {found}. They say nothing of how a real model would do."
        return "Simulated", "No decision yet: only a simulated model ran", promise
    if not best.result._labelled:
        headline = "No decision yet: no ticket has a true label"
        return "Not certified", headline, f"{shown}. How often it is wrong is unknown."
    if advice.certified:
        return "Certified", f"Use {best.name} at {setting}", _guarantee(advice)
    if advice.threshold is not None:
        promise = "That is so on these tickets. No error limit was set, so none is promised."
        return "Not certified", f"The cheapest choice is {best.name} at {setting}", promise
    why = (
        f"No threshold{' of any real model' if models > 1 else ''} is certified for {advice._aim}."
    )
    if advice._withheld:
        why = advice._advice
    looks_safe = best.advised is not None and advice.max_human is None
    shown += ". That looks safe, but could be luck." if looks_safe else ", only for comparison."
    return "Not certified", "Do not automate yet", f"{why} {shown}"


def _guarantee(advice: Recommendation) -> str:
    limits = [
        f"at most {percent(advice.max_error)} of the automatic ones are {wrong_words(advice.error)}"
    ]
    if advice.max_human is not None:
        limits.append(f"people get at most {percent(advice.max_human)}")
    limits += [f"at most {percent(b.limit)} of {b.tickets} {b.mistake}" for b in advice._bounds]
    return (
        f"On new tickets like these, {', and '.join(limits)}. That holds with "
        f"{percent(1 - advice.delta)} confidence."
    )


def _test_note(advice: Recommendation, tally: Tally) -> str:
    automated, error = f"{advice.auto_rate or 0:.1%}", f"{advice.auto_error or 0:.1%}"
    if not advice.certified or (automated, error) == (tally.automated, tally.error):
        return ""
    return (
        f"The test used {counted(advice.n, 'distinct labelled ticket')}, of which {automated} are "
        f"automated, with {error} {wrong_words(advice.error)}."
    )


def _reason(
    best: CandidateResult, candidates: Sequence[CandidateResult], failed: Collection[str]
) -> str:
    real = [each for each in candidates if not each.result.simulated]
    usable = [each for each in real if each.advice.threshold is not None]
    reasons = []
    if len(usable) > 1:
        kind = "certified models" if best.advice.certified else "models"
        if best.heading not in failed and any(each.heading in failed for each in usable):
            kind += " that pass their gates"
        reasons.append(f"Of the {kind}, {best.name} {_merit(best)[1]}.")
    elif usable and len(real) > 1:
        reasons.append(f"Of the real models, only {best.name} can be recommended.")
    if real and len(real) < len(candidates):
        reasons.append("A simulated model never wins.")
    return " ".join(reasons)
