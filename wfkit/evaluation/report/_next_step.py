"""The one thing to do after reading a decision."""

from wfkit.evaluation.recommend._wording import percent
from wfkit.evaluation.suite._candidate_result import CandidateResult


def next_step(candidate: CandidateResult, keep: str, policy: str) -> str:
    """`keep` says how a recommendation gets into the file `policy`."""
    advice = candidate.advice
    if candidate.result.simulated:
        return "Try a real model, such as `--model baseline`, which is free and needs no key."
    if not candidate.result._labelled:
        return "Have people label a sample: `wfkit label FILE` picks the tickets."
    if advice._withheld:
        return "Mend the workflow as described above, and run it again."
    if advice.certified:
        if any(m._traits.cross_fitted for m in candidate.result._scored.runner.models.values()):
            keep += " Live, the baseline needs training tickets."
        return (
            f'{keep} Go live with `flow.with_policy("{policy}", audit=0.05)` and a store of runs. '
            f"Check the audits with `wfkit monitor {policy} --store STORE`."
        ).strip()
    if advice.threshold is not None:
        return "For a guarantee, also set an error limit, such as `--max-error 0.05`."
    step = "Run `wfkit tune FILE`, which looks for a model that can be certified."
    if advice._is_tuned:
        step = "Label more tickets, or tune again with embeddings or a language model."
    limit = advice.max_error or 0
    for target in advice._targets:
        if target.max_error > limit and target.threshold is not None:
            return (
                f"{step} Or, if {percent(target.max_error)} error is acceptable, "
                f"`--max-error {target.max_error:g}` certifies {target.auto_rate:.0%} automated."
            )
    return step
