from pathlib import Path

import pandas as pd
import pytest

MINE = """
import wfkit as wk

prompts = []


def answer(request):
    prompts.append(request.messages[0]["content"])
    return '{"label": "bug", "confidence": 0.9}'


def fine(ticket, run, *, judge):
    return judge(ticket["text"], "It is fine.")


llm = wk.FunctionLLM(answer)
referee = wk.FunctionLLM(lambda request: "pass", price_per_call=0.5, name="referee")
router = wk.classifier(lambda text: (text.split()[-1], 0.9), "router", price_per_call=0.01)
built = wk.recipes.triage(["bug", "billing"])
build = lambda labels: wk.recipes.triage(labels)
"""


@pytest.fixture
def mine(wfkit, request):
    """A module of the user's, under a name that no other test has imported."""
    name = f"mine_{abs(hash(request.node.nodeid))}"
    Path(f"{name}.py").write_text(MINE)
    return name


@pytest.mark.report
def test_predictions_need_no_confidences(wfkit):
    pd.read_csv("tickets.csv").assign(guess="Bug").to_csv("s.csv", index=False)
    result = wfkit("s.csv", "--predicted", "guess", "--json")
    metrics = result.first["metrics"]
    assert (result.status, metrics["accuracy"], metrics["auto_rate"]) == (0, 0.5, 0)


def test_a_suite_gives_recorded_answers_their_price(wfkit):
    Path("s.yaml").write_text(
        "tickets: tickets.csv\ncandidates: [{predicted: label, price_per_call: 0.25}]"
    )
    assert wfkit("s.yaml", "--json").first["metrics"]["llm_cost"] == 0.25


def test_a_classifier_is_named_by_import_path_and_cached(wfkit, mine):
    flags = ["tickets.csv", "--model", f"{mine}:router", "--cache", "cache", "--json"]
    assert wfkit(*flags, "--estimate").first["estimate"]["cost"]["likely"] == pytest.approx(0.4)
    assert wfkit(*flags, "--budget", 0.1).status == 3
    rest = wfkit(*flags).first
    assert (rest["metrics"]["accuracy"], rest["requests_sent"]) == (1, 30)


@pytest.mark.parametrize(
    "arguments", [["tickets.csv", "--instructions", "Be brief.", "--no-reply"], ["s.yaml"]]
)
def test_instructions_and_routing_alone_reach_triage(wfkit, mine, arguments):
    Path("s.yaml").write_text("tickets: tickets.csv\ninstructions: Be brief.\nreply: false")
    assert wfkit(*arguments, "--model", f"{mine}:llm").status == 0
    assert [prompt[:9] for prompt in __import__(mine).prompts] == ["Be brief."] * 40


@pytest.mark.parametrize("workflow", ["built", "build"])
@pytest.mark.parametrize("flags", [["--instructions", "Be brief."], ["--no-reply"]])
def test_a_workflow_that_does_not_take_them_refuses_them(wfkit, mine, workflow, flags):
    result = wfkit("tickets.csv", "--workflow", f"{mine}:{workflow}", *flags)
    assert result.status == 2
    assert "does not take" in result.err and flags[0] in result.err


@pytest.mark.report
def test_a_suite_names_its_judge(wfkit, mine):
    suite = f"tickets: tickets.csv\ncandidates: [keywords]\njudge: {mine}:referee\n"
    Path("s.yaml").write_text(suite)
    assert "there is none" in wfkit("s.yaml").err
    Path("s.yaml").write_text(f"{suite}scorers: [{mine}:fine]")
    assert "judge's calls" in wfkit("s.yaml", "--estimate").out
    found = wfkit("s.yaml", "--json").first
    assert (found["metrics"]["fine"], found["metrics"]["llm_cost"], found["spent"]) == (1, 0, 20)
    assert wfkit("s.yaml", "--budget", 5).status == 3
