"""The files that `wfkit eval` writes."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from wfkit._errors import InputError
from wfkit._paths import writable
from wfkit.display._ci import junit_xml, markdown
from wfkit.evaluation._result import reason
from wfkit.evaluation.report._cases_html import write_cases_report
from wfkit.evaluation.report._decision import ReportDecision, best_candidate, decide
from wfkit.evaluation.report._html import write_report
from wfkit.evaluation.report._model_rows import verdicts
from wfkit.evaluation.suite._gates import gate_rows
from wfkit.evaluation.suite._plan import SuitePlan
from wfkit.evaluation.suite._run_suite import SuiteResult
from wfkit.tickets._save import check_ending, save_tickets


class Files(NamedTuple):
    """The paths that the flags ask for. Only the report is always written."""

    report: Path
    recording: Path | None
    tickets: Path | None
    result: Path | None
    policy: Path | None
    junit: Path | None
    summary: Path | None

    def check(self, plan: SuitePlan, source: Path) -> None:
        """Before any money is spent."""
        if self.tickets:
            check_ending(self.tickets)
        if self.policy and not plan.sweeps:
            raise InputError("--save-policy saves a chosen threshold, and this suite chooses none.")
        suite = plan.suite
        # A newer file of the same kind may replace one that is read.
        read: list[tuple[str | Path | None, str]] = [(source, ""), (suite.tickets.source, "")]
        read.append((suite.policy, "policy"))
        for candidate in filter(None, [*suite.candidates, suite.cheap]):
            saved = (candidate.gates or suite.gates).no_regression
            read += [(candidate.train, ""), (saved.against if saved else None, "result")]
            read.append((str(candidate.model).partition("replay:")[2], "recording"))
        kinds = {_place(file): kind for file, kind in read if file}
        taken: dict[Path, str] = {}
        for what, path in self._asdict().items():
            if path:
                place = _place(path)
                if place in taken or kinds.get(place, what) != what:
                    use = taken.get(place, "is being read")
                    raise InputError(f"{path} {use}, so it cannot take the {what}.")
                taken[place] = f"takes the {what}"
                with writable(path, f"the {what}"):
                    pass

    def decision(self, result: SuiteResult) -> ReportDecision:
        """Its next step depends on whether the policy is among the files."""
        swept, keep = result._swept, ""
        failed = {judged.candidate for judged in result._gate_results if not judged.passed}
        if not self.policy:
            best = best_candidate(swept, failed)
            pairs = zip(swept, result._plan.suite.candidates, strict=False)
            spec = next(listed.model for found, listed in pairs if found is best)
            if len(swept) == 1:
                keep = "To save it, run it again with `--save-policy policy.json`."
            elif spec:
                keep = f"To save it, run it again with `--model {spec} --save-policy policy.json`."
            else:
                keep = "To save it, run it again alone with `--save-policy policy.json`."
        policy = str(self.policy or "policy.json")
        return decide(swept, keep=keep, policy=policy, failed=failed, stopped=result._stop_note)

    def write(
        self, result: SuiteResult, decision: ReportDecision | None, prompts: bool
    ) -> list[str]:
        """Write them, and say of each where it is or why it is not."""
        plan, swept, gate_results, stop = (
            result._plan,
            result._swept,
            result._gate_results,
            result._stop,
        )
        first, unwritten = result._results[0].result, {}
        if decision:
            judged_at = result._gate_note
            write_report(
                self.report, plan.title, decision, swept, result.notes, gate_results, judged_at
            )
        else:
            write_cases_report(self.report, plan.title, result.notes, result._results, gate_results)
        if stop:
            later = "is written once the run has finished"
            unwritten = dict.fromkeys(["recording", "result", "policy"], later)
        elif swept and swept[0].advice.threshold is None:
            unwritten["policy"] = "is not written, since no setting was certified"
        if not all(judged.passed for judged in gate_results) and self._is_reference(plan):
            unwritten["result"] = "is kept as it was, since a gate failed"
        if self.recording and "recording" not in unwritten:
            first.save_recording(self.recording, prompts=prompts)
        if self.result and "result" not in unwritten:
            first.save(self.result)
        if self.policy and "policy" not in unwritten:
            swept[0].advice.save(self.policy)
        if self.tickets:
            tables = [c.evaluation.tickets.assign(model=c.heading) for c in result._results]
            save_tickets(pd.concat(tables), self.tickets)
        if self.junit:
            _write(self.junit, junit_xml(plan.title, gate_results, reason(stop) if stop else None))
        if self.summary:
            _write(self.summary, _summary(result, decision))
        places = {what: str(path) for what, path in self._asdict().items() if path}
        if self.tickets and result._gate_note:
            setting = swept[0].setting(swept[0].evaluation)
            places["tickets"] += f" (at {setting}; name another with --threshold)"
        return [
            f"The {what} {unwritten[what]}." if what in unwritten else f"{_name(what)}: {place}"
            for what, place in places.items()
        ]

    def _is_reference(self, plan: SuitePlan) -> bool:
        """Whether the result would replace the one that it is held against."""
        saved = (plan.suite.candidates[0].gates or plan.suite.gates).no_regression
        return bool(saved and self.result and _place(saved.against) == _place(self.result))


def _summary(result: SuiteResult, decision: ReportDecision | None) -> str:
    """As Markdown, for a pull request."""
    gates, swept, lead, notes = result._gate_results, result._swept, "", []
    if decision:
        figures = ", ".join(f"{figure.value} {figure.name}" for figure in decision.figures)
        lead = f"{decision.headline}. {decision.promise} {figures}."
        notes += [f"{candidate.heading}: {candidate.advice}" for candidate in swept]
        notes += [verdict.sentence for verdict in verdicts(swept, decision.candidate)]
    if gates and result._gate_note:
        notes.append(result._gate_note)
    tables = [gate_rows(gates), result._summary()] if gates else [result._summary()]
    return markdown(result._plan.title, lead, tables, [*notes, *result.notes])


def _place(path: str | Path) -> Path:
    return Path(path).expanduser().resolve()


def _name(what: str) -> str:
    return "JUnit" if what == "junit" else what.capitalize()


def _write(path: Path, text: str) -> None:
    with writable(path, "the gates") as draft:
        draft.write_text(text, encoding="utf-8")
