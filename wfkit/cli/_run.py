"""`wfkit run`, and how any command that moves a run on reports it."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from shlex import quote
from typing import Annotated, Any

from typer import Argument, Exit, Option

import wfkit as wk
from wfkit._errors import InputError, printable
from wfkit.cli._flags import AsJson, BaseUrl, ModelOptions, flag, names, pairs

STORE = Path("wfkit-out", "runs.db")
_FAILED, _UNFINISHED = 1, 3
_MOST_KEYS = 30

Store = Annotated[Path, flag("FILE", f"The SQLite file of runs. Default: {STORE}.")]
Spec = Annotated[str | None, flag("SPEC", "The model, such as openai:NAME or keywords.")]
LabelList = Annotated[str | None, flag("A,B,...", "The labels, for a recipe such as triage.")]
PolicyFile = Annotated[
    Path | None, flag("FILE", "A policy or tuned model. It knows triage's labels.")
]
LogFile = Annotated[Path | None, flag("FILE", "Append a JSON line for each node and call.")]
Steps = Annotated[int | None, flag("N", "Pause after this many steps.")]


def run_command(
    workflow: Annotated[
        str, Argument(metavar="WORKFLOW", help="FILE.yaml, MODULE:NAME or a recipe's name.")
    ],
    text: Annotated[str | None, flag("TEXT", 'The state\'s "text".')] = None,
    input: Annotated[str | None, flag("FILE", "The state as a JSON object; - is stdin.")] = None,
    set: Annotated[list[str] | None, flag("KEY=VALUE", "A key of the state.")] = None,
    param: Annotated[list[str] | None, flag("KEY=VALUE", "A parameter.")] = None,
    labels: LabelList = None,
    model: Spec = None,
    base_url: BaseUrl = None,
    option: ModelOptions = None,
    store: Store = STORE,
    no_store: Annotated[bool, Option("--no-store", help="Keep nothing.")] = False,
    id: Annotated[str | None, flag("NAME", "The run's id. Default: a random one.")] = None,
    policy: PolicyFile = None,
    audit: Annotated[float | None, flag("SHARE", "Mark this share for audit, like 0.05.")] = None,
    steps: Steps = None,
    log: LogFile = None,
    as_json: AsJson = False,
) -> None:
    """Run one input through a workflow, with real side effects.

    The exit status is 0 if it completes, 1 if it fails, and 3 if it waits or is paused.
    """
    if audit is not None and (policy is None or no_store):
        raise InputError("--audit needs --policy FILE, and a store to keep the audits in.")
    state = _read_state(input) | pairs(set, "--set", keep_ids=True)
    if text is not None:
        state["text"] = text
    params, kept = pairs(param, "--param", keep_ids=True), None if no_store else store

    def start() -> wk.Run:
        flow, llm = flow_of(workflow, labels, policy, log), model_of(model, base_url, option)
        if policy is not None:
            flow = flow.with_policy(policy, audit)
        return flow.run(state, llm, params, store=kept, run_id=id, steps=steps)

    report(start, kept, as_json, again(workflow, labels, policy, model))


def _read_state(source: str | None) -> dict[str, Any]:
    if source is None:
        return {}
    try:
        content = sys.stdin.buffer.read() if source == "-" else Path(source).read_bytes()
        state = json.loads(content)
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror}.") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{source}, line {error.lineno}, is not valid JSON.") from None
    except (ValueError, RecursionError):
        raise InputError(f"{source} is not JSON in UTF-8 or UTF-16.") from None
    if not isinstance(state, dict):
        raise InputError(f'{source} must hold one JSON object, like {{"text": "..."}}.')
    return state


def flow_of(path: str, labels: str | None, policy: Path | None, log: Path | None) -> wk.Workflow:
    from wfkit.evaluation.suite._imports import import_workflow

    offered: dict[str, Any] = {"labels": names(labels)} if labels else {}
    if path == "triage" and not labels:
        offered = _triage_arguments(policy)
    flow = import_workflow(path, Path(), offered)._frozen()
    flow.hooks += [wk.json_log(log)] if log else []
    return flow


def _triage_arguments(file: Path | None) -> dict[str, Any]:
    """The labels that a policy was tuned with."""
    policy = wk.Policy.load(file) if file else None
    labels = policy._tuned_on.get("classify", {}).get("labels") if policy else None
    if not (policy and labels):
        raise InputError("triage needs its labels. Give --labels A,B,... or --policy FILE.")
    return {"labels": labels, "out_of_scope": policy.out_of_scope}


def model_of(spec: str | None, base_url: str | None, options: list[str] | None) -> wk.Model | None:
    if spec is None and (base_url or options):
        raise InputError("--base-url and --option go with --model SPEC.")
    return None if spec is None else wk.model(spec, base_url, **pairs(options, "--option"))


def again(workflow: str | None, labels: str | None, policy: Path | None, model: str | None) -> str:
    """The flags with which a later command goes on. An address may hold a key, and is left out."""
    given = {"workflow": workflow or "WORKFLOW", "labels": labels, "policy": policy, "model": model}
    return " ".join(f"--{name} {quote(str(value))}" for name, value in given.items() if value)


def report(move: Callable[[], wk.Run], store: Path | None, as_json: bool, flags: str) -> None:
    """Move a run on, show where it stands, and exit with a status that says so."""
    try:
        with redirect_stdout(sys.stderr):  # What a node prints must not end up inside the JSON.
            run = move()
    except KeyboardInterrupt:
        hint = " See `wfkit runs list`, and go on with `wfkit runs resume`." if store else ""
        print(f"Interrupted.{hint}", file=sys.stderr)
        raise Exit(_UNFINISHED) from None
    show(run, store, as_json, flags)
    if run.status != "completed":
        raise Exit(_FAILED if run.status in ("failed", "max_steps") else _UNFINISHED)


def show(run: wk.Run, store: Path | None, as_json: bool, flags: str, trace: bool = False) -> None:
    from wfkit.display._text import shorten, text_table
    from wfkit.engine._trace import describe
    from wfkit.engine.store._values import as_text, readable

    if as_json:
        wanted = ["id", "status", "path", "next", "nodes", "state", "sizes", "error", "questions"]
        fields = {name: getattr(run, name) for name in ([*wanted, "events"] if trace else wanted)}
        print(json.dumps({"format": 1} | readable(fields)))
        return
    lines = [f"Run {run.id} {run._headline()}", *filter(None, [run.error])]
    keys = [
        [shorten(str(key), 30), f"{size:,}", shorten(as_text(run.state[key]), 70)]
        for key, size in list(run.sizes.items())[:_MOST_KEYS]
    ]
    if keys:
        lines += ["", text_table([["key", "bytes", "value"], *keys], left=True)]
    shown = ("undo", "skip") if not trace else {e.kind for e in run.events} - {"enter"}
    events = [
        [shorten(e.node, 30), e.kind, shorten(describe(e), 100)]
        for e in run.events
        if e.kind in shown
    ]
    if events:
        lines += ["", text_table([["node", "event", "detail"], *events], left=True)]
    print(printable("\n".join([*lines, *_way_on(run, store, flags)])))


def _way_on(run: wk.Run, store: Path | None, flags: str) -> list[str]:
    lines, where = [], f"{flags}{'' if store == STORE else f' --store {quote(str(store))}'}"
    for question in run.questions:
        options = f" [{' | '.join(map(str, question.options))}]" if question.options else ""
        which = f" --question {question.id}"
        lines += ["", f"{question.node} asks: {question.text}{options}"]
        if store:
            lines.append(f"  wfkit runs answer {quote(run.id)} ANSWER{which} {where}")
    if run.status in ("paused", "interrupted") and store:
        lines += ["", f"  wfkit runs resume {quote(run.id)} {where}"]
    if run.status in ("failed", "max_steps") and store:
        command = f"  wfkit runs resume {quote(run.id)} --retry {where}"
        lines += ["", "Once the cause is mended:", command]
    if run.status in ("paused", "waiting") and not store:
        lines.append("It was not stored, so it cannot go on.")
    return lines
