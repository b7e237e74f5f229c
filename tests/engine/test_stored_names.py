"""wfkit's own types in a store: old ones still load, and new ones get names that last."""

import dataclasses
import pkgutil
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from importlib import import_module
from pathlib import Path

import pytest

import wfkit as wk
from wfkit.engine.store._names import FIELDS, TABLE, find, stored_name

FIXTURES = Path(__file__).parents[1] / "fixtures"
# Types that wfkit never hands to a node, a tool or a person, and so never to a store.
INTERNAL = {
    *("Caller", "Checkpoint", "Checks", "Effect", "Ending", "FirstRequest", "HookRunner"),
    *("JournalCall", "LabelPrompt", "Log", "ModelSummary", "Node", "RunEnvironment", "RunSetup"),
    *("InboxCards", "Span", "Stop", "StoredName", "Decision", "Layout", "Offer", "RequestedCall"),
    *("AuditDraw", "AuditPlan", "AuditTerms", "DrawnRun", "RunSummary", "ResultLimits"),
    *("Classification", "Condition", "GuidedAgent", "StepPrompt"),
}
RESUME = """
import sys, every_type, wfkit as wk
assert "wfkit.agents" not in sys.modules
run = every_type.values().resume("values", sys.argv[1], "approve")
assert run.status == "completed", run
assert not any(isinstance(value, dict) for value in run.state["values"])
assert list(map(type, run.state["caught"])) == list(map(type, run.state["errors"]))
assert all(sys.modules[type(error).__module__] for error in run.state["caught"])
"""


@pytest.fixture(params=["types", "stable-names"])
def old(request, store):
    """The first was written by the first release, whose names were import paths."""
    script = (FIXTURES / f"runs-format-2-{request.param}.sql").read_text("utf-8")
    with closing(sqlite3.connect(store)) as database:
        database.executescript(f"PRAGMA synchronous = OFF; {script}")
    return store


@pytest.fixture
def flows(monkeypatch):
    monkeypatch.syspath_prepend(FIXTURES)
    return import_module("every_type")


def test_a_waiting_run_resumes_in_a_process_that_imported_none_of_its_types(old):
    code = f"import sys; sys.path.append({str(FIXTURES)!r})\n{RESUME}"
    subprocess.run([sys.executable, "-c", code, old], check=True)


def test_every_field_reads_back(old):
    state = wk.Runs(old)["values"].state
    values = {type(value).__name__: value for value in state["values"]}
    reply, teamwork = values["Reply"], values["Teamwork"]
    assert [getattr(reply, name) for name in FIELDS["wfkit:Reply"].values()][:11] == [
        *("Hi.", "length", 11, 7, 3, 0.25, 1.5, (("Hi", -0.5),), True, "spare", 2)
    ]
    assert (reply.message["extra"], reply._failure.transient, reply._note) == (1, True, "A note.")
    assert values["Guess"] == wk.Guess("billing", 0.75, "It says so.", "spare")
    assert values["Checked"] == wk.Checked(None, "draft", "Too long.", 2, "tries")
    assert teamwork.answers["b"].steps[0].arguments == {"q": "灯"}
    assert teamwork.plan == (wk.agents.Subtask("b", "clerk", "Look.", "a"),)
    assert values["Order"].lines[0].quantity == 2
    assert all(type(error) is find(stored_name(type(error))) for error in state["errors"])


def test_types_are_written_again_with_the_same_fields_and_no_private_path(old, steps, tmp_path):
    def objects(store):
        with closing(sqlite3.connect(store)) as database:
            query = "SELECT body FROM log WHERE kind = 'checkpoint' ORDER BY entry"
            body = database.execute(query).fetchone()[0]
        return body, set(re.findall(r'"(\w+)":', body[body.index('"changes"') :]))

    state = wk.Runs(old)["values"].state
    steps(lambda ctx: None).run(state, store=tmp_path / "new.db")
    body, fields = objects(tmp_path / "new.db")
    assert fields >= objects(old)[1]
    assert not re.search(r"wfkit[\w.]*\._", body)


def test_checkpoints_with_a_join_an_edit_or_a_rollback_go_on(old, flows):
    joined = flows.join().resume("join", old)
    assert (joined.path, joined.state) == (["a", "b", "c", "d", "e"], {"by": "hand"})
    assert flows.join().replay("join", old).path == joined.path
    failed = flows.rollback().resume("rollback", old, "done")
    assert failed.status == "failed" and failed.error.endswith("no van")


def test_the_effects_of_the_recipes_tools_find_their_undo(old, flows):
    run = flows.own_tools().resume("own-tools", old, "no")
    undone = {e.data["tool"]: e.data["error"] for e in run.events if e.kind == "undo"}
    assert run.status == "failed" and undone["open_ticket"] is undone["reserve_stock"] is None


def is_storable(thing):
    if not isinstance(thing, type):
        return isinstance(thing, wk.Tool) and thing.effects
    if issubclass(thing, Exception):
        return True
    is_record = dataclasses.is_dataclass(thing) or {"_asdict", "model_construct"} & {*dir(thing)}
    return is_record and not thing.__module__.startswith("wfkit.models")


def test_every_type_and_tool_that_can_be_stored_has_a_stable_name():
    modules = ["wfkit._errors"]
    for package in map(
        import_module, ["wfkit.engine", "wfkit.agents", "wfkit.recipes", "wfkit.models"]
    ):
        modules += [m.name for m in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")]
    # The classifiers define no errors, and their libraries are slow to import.
    modules = [module for module in modules if ".classifiers." not in module]
    unlisted = {
        f"{module}:{name}"
        for module in modules
        for name, thing in vars(import_module(module)).items()
        if getattr(thing, "__module__", "") == module and is_storable(thing)
        if name[0] != "_" and name not in INTERNAL
        if stored_name(thing).startswith(f"{module}:") or find(stored_name(thing)) is not thing
    }
    assert not unlisted, "Add these to the table in engine/store/_names.py."
    assert all(stored_name(find(row.first)) == row.stable for row in TABLE)
    compared = [field.name for field in dataclasses.fields(wk.Reply) if field.compare]
    assert [*FIELDS["wfkit:Reply"].values()] == compared
