"""`wfkit runs`: stored runs, the questions that they wait for, and their audits."""

from __future__ import annotations

import json
from pathlib import Path
from shlex import quote
from typing import Annotated, Any

from typer import Argument, Option, Typer

import wfkit as wk
from wfkit._errors import InputError, counted, printable
from wfkit.cli._flags import AsJson, BaseUrl, ModelOptions, flag, pairs
from wfkit.cli._run import (
    STORE,
    LabelList,
    LogFile,
    PolicyFile,
    Spec,
    Steps,
    Store,
    again,
    flow_of,
    model_of,
    report,
    show,
)

runs_app = Typer(no_args_is_help=True, help="List, show, answer, resume and audit stored runs.")

RunId = Annotated[str, Argument(metavar="ID", help="The run's id.")]
NewLabel = Annotated[bool, Option("--new-label", help="Accept a label outside the list.")]
Replace = Annotated[bool, Option("--replace", help="Overrule an earlier answer.")]
_WORKFLOW = "FILE.yaml, MODULE:NAME or a recipe's name."


@runs_app.command("list")
def list_command(
    store: Store = STORE,
    status: Annotated[str | None, flag("NAME", "Only these, such as waiting.")] = None,
    limit: Annotated[int, flag("N", "The latest N. Default: 50.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first, each with what it waits for."""
    from wfkit.display._text import shorten, text_table
    from wfkit.engine.store._values import readable

    runs = wk.Runs(store)
    rows = runs.list(status, limit)
    asked = [runs._unanswered(row["id"]) if row["status"] == "waiting" else [] for row in rows]
    audited = _open_audits(store)
    if as_json:
        listed = [
            row | {"questions": readable(questions), "audit": row["id"] in audited}
            for row, questions in zip(rows, asked, strict=True)
        ]
        print(json.dumps({"format": 1, "runs": listed}))
        return
    columns = ["id", "workflow", "status", "updated"]
    table = [
        [*(shorten(row[name], 64) for name in columns), shorten(_awaited(row, qs, audited), 60)]
        for row, qs in zip(rows, asked, strict=True)
    ]
    print(text_table([[*columns, "question"], *table], left=True) if rows else "No runs.")
    if len(rows) == limit < len(runs):
        print(f"These are the latest {limit}. --limit shows more.")


def _open_audits(store: Path) -> dict[str, str]:
    """The text of each, by its run's id."""
    from wfkit.engine.store._audit_tables import open_audits
    from wfkit.engine.store._database import open_file

    return {audit.id: audit.text for audit in open_audits(open_file(store))}


def _awaited(row: dict[str, str], questions: list[wk.Question], audited: dict[str, str]) -> str:
    if row["id"] in audited:
        return "(open audit)"
    answered = "(answered: resume it)" if row["status"] == "waiting" else ""
    return " ".join(question.text for question in questions) or answered


@runs_app.command("show")
def show_command(
    id: RunId,
    store: Store = STORE,
    reveal: Annotated[bool, Option("--reveal", help="Show it despite an open audit.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show a run's state by size, its trace and its questions. Of an open audit, only the text."""
    text = None if reveal else _open_audits(store).get(id)
    if text is None:
        show(wk.Runs(store)[id], store, as_json, again(None, None, None, None), trace=True)
    elif as_json:
        print(json.dumps({"format": 1, "id": id, "audit": True, "text": text}))
    else:
        command = f"wfkit runs correct {quote(id)} LABEL --store {quote(str(store))}"
        hidden = f"Run {id} has an open audit, so only its text is shown. --reveal shows all."
        print(printable(f"{hidden}\n\n{text}\n\n  {command}"))


@runs_app.command("answer")
def answer_command(
    id: RunId,
    answer: Annotated[
        str, Argument(metavar="ANSWER", help="approve, reject, done, retry, fail, or your text.")
    ],
    reason: Annotated[str | None, flag("TEXT", "Why you reject the call.")] = None,
    edit: Annotated[list[str] | None, flag("KEY=VALUE", "Approve with this argument.")] = None,
    parse: Annotated[bool, Option("--parse", help="Read ANSWER as JSON.")] = False,
    question: Annotated[str | None, flag("ID", "Which question. Default: the first.")] = None,
    workflow: Annotated[str | None, flag("WORKFLOW", f"Go on at once: {_WORKFLOW}")] = None,
    labels: LabelList = None,
    policy: PolicyFile = None,
    model: Spec = None,
    base_url: BaseUrl = None,
    option: ModelOptions = None,
    store: Store = STORE,
    log: LogFile = None,
    as_json: AsJson = False,
) -> None:
    """Answer a waiting run. Without --workflow, the answer is kept for the next resume."""
    runs, given = wk.Runs(store), _parsed(answer) if parse else answer
    asked = runs._question(id, question)
    given = _with_details(asked, given, reason, pairs(edit, "--edit", keep_ids=True))

    def resume() -> wk.Run:
        flow, llm = flow_of(str(workflow), labels, policy, log), model_of(model, base_url, option)
        return flow.resume(id, store, given, llm, question=asked.id)

    if workflow is not None:
        report(resume, store, as_json, again(workflow, labels, policy, model))
        return
    runs.answer(id, given, asked.id)
    command = f"wfkit runs resume {quote(id)} --workflow WORKFLOW --store {quote(str(store))}"
    hint = f"Saved. It takes effect with:\n  {command}\nAdd the run's --policy and --model, if any."
    saved = {"format": 1, "id": id, "question": asked.id, "saved": True}
    print(json.dumps(saved) if as_json else printable(hint))


def _parsed(answer: str) -> Any:
    try:
        value = json.loads(answer)
    except ValueError:
        value = None
    if value is None:
        raise InputError("With --parse, the answer is a JSON value other than null.")
    return value


def _with_details(
    asked: wk.Question, answer: Any, reason: str | None, edits: dict[str, Any]
) -> Any:
    if reason is None and not edits:
        return answer
    if asked.kind in ("question", "customer") or (edits and asked.kind != "approval"):
        raise InputError(f"--reason and --edit are for approvals, but this asks: {asked.text}")
    return {"decision": answer, "reason": reason, "edit": edits or None}


@runs_app.command("resume")
def resume_command(
    id: RunId,
    workflow: Annotated[str, flag("WORKFLOW", _WORKFLOW)],
    labels: LabelList = None,
    policy: PolicyFile = None,
    model: Spec = None,
    base_url: BaseUrl = None,
    option: ModelOptions = None,
    store: Store = STORE,
    steps: Steps = None,
    retry: Annotated[bool, Option("--retry", help="Take a failed run on again.")] = False,
    log: LogFile = None,
    as_json: AsJson = False,
) -> None:
    """Go on after a saved answer, a pause or a crash, or with --retry after a failure."""

    def resume() -> wk.Run:
        flow, llm = flow_of(workflow, labels, policy, log), model_of(model, base_url, option)
        return flow.resume(id, store, llm=llm, steps=steps, retry=retry)

    report(resume, store, as_json, again(workflow, labels, policy, model))


@runs_app.command("audits")
def audits_command(
    out: Annotated[Path | None, flag("FILE", "Write them as a .xlsx or .csv sheet.")] = None,
    answers: Annotated[Path | None, flag("FILE", "Take the answers in such a sheet.")] = None,
    new_label: NewLabel = False,
    replace: Replace = False,
    store: Store = STORE,
    as_json: AsJson = False,
) -> None:
    """List the open audits without the model's answers, or send them out and take them back."""
    from wfkit.display._text import shorten, text_table

    runs, lines = wk.Runs(store), []
    if answers is not None:
        saved = runs.import_audits(answers, new_label=new_label, replace=replace)
        lines.append(f"Saved the answers to {counted(saved, 'audit')}.")
    if out is not None:
        lines.append(f"Wrote {counted(runs.export_audits(out), 'audit')} to {out}.")
    audits = _open_audits(store)
    if as_json:
        listed = [{"run_id": run_id, "text": text} for run_id, text in audits.items()]
        print(json.dumps({"format": 1, "audits": listed}))
        return
    if audits and not lines:
        rows = [[shorten(run_id, 64), shorten(text, 100)] for run_id, text in audits.items()]
        lines.append(text_table([["run_id", "text"], *rows], left=True))
    print(printable("\n".join([*lines, f"{counted(len(audits), 'open audit')}."])))


@runs_app.command("correct")
def correct_command(
    id: RunId,
    label: Annotated[str | None, Argument(metavar="LABEL", help="The true label.")] = None,
    field: Annotated[list[str] | None, flag("KEY=VALUE", "Another field's true value.")] = None,
    new_label: NewLabel = False,
    replace: Replace = False,
    store: Store = STORE,
) -> None:
    """Record the true label of a finished run. This also answers its audit."""
    fields = pairs(field, "--field", keep_ids=True)
    wk.Runs(store).correct(id, label, fields=fields, new_label=new_label, replace=replace)
    print("Saved.")


@runs_app.command("export")
def export_command(
    file: Annotated[Path, Argument(metavar="FILE", help="A .csv, .xlsx or .jsonl file.")],
    store: Store = STORE,
    node: Annotated[str | None, flag("NAME", "Take the answers at this node as labels.")] = None,
    sample: Annotated[
        bool | None,
        Option("--sample/--no-sample", help="Only the random sample, or the rest."),
    ] = None,
) -> None:
    """Save the tickets that people labelled or corrected, for `wfkit eval` and `wfkit tune`."""
    tickets = wk.Runs(store).labelled(node, sample=sample)
    if tickets.empty and sample:
        raise InputError("No run of the random sample has a label. See `wfkit runs audits`.")
    if tickets.empty:
        where = f'was answered at "{node}"' if node else 'wrote "label" after a person answered'
        raise InputError(f"No run with a text {where}. Name the node that asks with --node.")
    wk.save_tickets(tickets, file)
    print(printable(f"Saved {counted(len(tickets), 'ticket')} to {file}."))
