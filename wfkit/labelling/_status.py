"""What a labelling has certified, and whether to go on."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd
from scipy.special import bdtrc

from wfkit._errors import counted
from wfkit.evaluation.recommend._mistakes import judged_by
from wfkit.evaluation.recommend._recommendation import Recommendation
from wfkit.labelling._decisions import WorkflowUnderTest
from wfkit.labelling._file import LabellingFile
from wfkit.labelling._sequence import LabellingPlan, ThresholdTest

_CLEARLY = 0.05
"""An error is clearly over the target if the target gives so many with less than this chance."""


def certificate(
    passed: ThresholdTest | None, file: LabellingFile, workflow: WorkflowUnderTest
) -> Recommendation:
    plan = file.plan
    nothing = Recommendation(
        False,
        None,
        plan.max_error,
        plan.delta,
        len(file.decisions),
        simulated=workflow.simulated,
        error=workflow.error,
        _workflow=workflow.flow.name,
    )
    if passed is None:
        return nothing
    threshold = plan.thresholds[passed.step]
    opinions = pd.DataFrame(file.decisions)[["predicted", "confidence"]]
    return replace(
        nothing,
        certified=True,
        threshold=threshold,
        n=passed.size,
        auto_rate=passed.automatic / passed.size,
        auto_error=passed.wrong / passed.automatic,
        params={**workflow.params, "threshold": threshold},
        _setting=f"threshold {threshold!r}",
        _tuned_on=file.tuned_on,
        _judged_by=judged_by(workflow.flow, workflow.options, file.masked),
        _opinions=opinions.astype({"confidence": float}),
    )


def why_stop(failed: ThresholdTest | None, plan: LabellingPlan, skipped: int) -> str:
    """For a round that is over. `skipped` counts the skips in the test that failed."""
    if failed is None:
        return "Stop: even the lowest threshold is certified."
    threshold = f"threshold {plan.thresholds[failed.step]!r}"
    seen = failed.automatic - len(failed.unanswered)
    if failed.most_wrong < 0:
        found = f"{threshold} automates {counted(failed.automatic, 'ticket')}, too few to pass"
    else:
        found = f"{threshold} failed its test, with {failed.wrong:,} of {seen:,} wrong"
    if skipped and failed.wrong - skipped <= failed.most_wrong:
        return (
            f"Stop, or answer the skipped tickets: {found}, counting {counted(skipped, 'skip')}. "
            "With an answer for those, the test may go on."
        )
    if bdtrc(failed.wrong - skipped - 1, seen, plan.max_error) < _CLEARLY:
        return f"Stop: {found}. That is clearly over the target, so more labels will not help."
    larger = [size for size in plan.sizes if size > failed.size]
    if not larger:
        return f"Stop: {found}, and there are no more tickets to draw."
    more = failed.automatic * larger[0] / failed.size - seen
    cost = f"Another round tests it again, for up to about {max(round(more, -1), 10):,.0f} labels"
    if failed.wrong - skipped > plan.max_error * seen:
        return f"Stop, or add a round: {found}. {cost}, but it may well fail again."
    return f"Stop, or add a round: {found}. {cost}, and it may pass then."


def history_note(answers: Mapping[str, str], history: Mapping[str, str]) -> list[str]:
    again = [id_ for id_ in answers if history[id_]]
    if not again:
        return []
    changed = sum(answers[id_] != history[id_] for id_ in again)
    return [
        f"The second look changed {changed:,} of {counted(len(again), 'earlier label')}. Only its "
        "answers are evidence."
    ]
