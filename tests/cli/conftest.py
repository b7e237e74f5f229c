import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from wfkit.cli._main import main

MY_FLOW = """
import wfkit as wk

flow = wk.Workflow("mine", {"threshold": 0.6})

@flow.node()
def classify(ctx):
    print("This must not spoil the JSON.") if ctx.state["id"] == "t39" else None
    guess = ctx.classify(ctx.state["text"], ["bug", "billing"])
    ctx.state.update(label=guess.label, confidence=guess.confidence)
    if not ctx.passes(guess.confidence, "threshold"):
        ctx.ask_human("Which?")
"""


@pytest.fixture
def wfkit(request, monkeypatch, capsys, tmp_path, make_tickets):
    """Runs `wfkit eval` in a scratch folder that holds tickets.csv.

    To save time, only a test marked `report` gets one.
    """
    if not request.node.get_closest_marker("report"):
        monkeypatch.setattr("wfkit.cli._files.write_report", lambda *_: None)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    tickets = make_tickets(40, ["bug", "billing"])
    tickets.assign(text=tickets.text + " about " + tickets.label).to_csv("tickets.csv", index=False)

    def run(*arguments, command="eval"):
        monkeypatch.setattr(sys, "argv", ["wfkit", command, *map(str, arguments)])
        with pytest.raises(SystemExit) as leaving:
            main()
        out, err = capsys.readouterr()
        result = SimpleNamespace(status=leaving.value.code, out=out, err=err)
        if "--json" in arguments and out:
            result.json = json.loads(out)
            result.first = result.json.get("candidates", [None])[0]
        return result

    return run


@pytest.fixture
def on_server(wfkit, server):
    Path("my_flow.py").write_text(MY_FLOW)
    server.answer = lambda _: server.completion('{"label": "bug", "confidence": 0.7}')
    flags = ["--workflow", "my_flow:flow", "--model", "openai:small", "--base-url", server.url]
    arguments = ["tickets.csv", *flags, "--cache", "cache"]

    def run(*more):
        return wfkit(*arguments, *more)

    run.command = [sys.executable, "-m", "wfkit", "eval", *arguments, "--json"]
    return run
