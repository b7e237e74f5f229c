"""Research at a harbour, whose documents share nothing with the sample's."""

import pandas as pd
import pytest

import wfkit as wk

QUESTION = "What do 3 nights at the quay cost, with 渡轮?"
ANSWER = "They cost 3,640 kroner."
SUPPORTED = {"label": "supported", "confidence": 0.8}
REPLIES = {
    "planner": [{"facts": ["mooring fee at the quay", "渡轮票价"]}],
    "researcher": [("1,200", {"value": "1200 kroner"}), ("单程", {"value": "40 克朗"})],
    "calculator": [("渡轮票价: 40 克朗", {"expressions": ["3 * 1200 + 40"]})],
    "writer": [("3 * 1200 + 40 = 3640", {"answer": ANSWER})],
    "check": [("quay is 1,200 kroner", SUPPORTED)],
}


@pytest.fixture
def pages(tmp_path):
    (tmp_path / "mooring.md").write_text("Mooring at the quay is 1,200 kroner a night.")
    (tmp_path / "渡轮.txt").write_text("渡轮单程票价 40 克朗。", encoding="gb18030")
    return tmp_path


@pytest.fixture
def flow(pages):
    flow = wk.recipes.research(documents=pages, prompts="guided")
    flow.params["parallel"] = False  # The researcher's replies are listed in order.
    return flow


def models(**changes):
    return {role: wk.ScriptedLLM(replies) for role, replies in (REPLIES | changes).items()}


def test_facts_are_looked_up_in_the_users_documents_and_code_does_the_arithmetic(flow):
    run = flow.run({"text": QUESTION}, llm=models())
    assert (run.status, run.state["answer"]) == ("completed", ANSWER)
    assert run.state["sources"] == ["mooring.md", "渡轮.txt"]


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"researcher": [{"value": "900 kroner"}, {"value": "40"}]}, "No passage has '900 kroner'"),
        ({"calculator": [{"expressions": ["1200 / 0"]}]}, "undefined"),
        ({"writer": [{"answer": "They cost 3,650 kroner."}]}, "a number that the facts do not"),
        ({"check": [SUPPORTED | {"label": "unsupported"}]}, f"this draft: {ANSWER}"),
        ({"check": [SUPPORTED | {"confidence": 0.05}]}, f"this draft: {ANSWER}"),
        ({"check": [{"label": "supported"}]}, f"this draft: {ANSWER}"),
    ],
)
def test_a_step_that_fails_its_check_goes_to_a_person(flow, changes, problem):
    run = flow.run({"text": QUESTION}, llm=models(**changes))
    assert problem in run.questions[0].text
    assert flow.resume(run, answer="3,640.").state["answer"] == "3,640."


def test_a_result_may_be_rounded(flow):
    sums, answer = [{"expressions": ["1200 / 7"]}], [{"answer": "About 171.43 kroner."}]
    run = flow.run({"text": QUESTION}, llm=models(calculator=sums, writer=answer))
    assert run.status == "completed"


def test_where_the_search_finds_nothing_the_agent_is_told_of_the_documents(flow):
    search = {"tool": "search_documents", "arguments": {"query": "berth"}}
    read = {"tool": "read_document", "arguments": {"name": "mooring.md"}}
    found = {"value": 1200, "source": "mooring.md"}
    llm = models(
        planner=[{"facts": ["berth"]}],
        researcher=[search, ("mooring.md", read), found],
        calculator=[{"expressions": []}],
        writer=[{"answer": "1,200 kroner."}],
    )
    run = flow.run({"text": "What is a berth?"}, llm=llm)
    assert (run.status, run.state["sources"]) == ("completed", ["mooring.md"])


@pytest.mark.parametrize(("source", "auto_rates"), [("mooring.md", [1, 0]), ("none.md", [0, 0])])
def test_the_threshold_can_be_swept_with_the_standard_prompts_too(pages, source, auto_rates):
    script = {
        "planner": {"subtasks": [{"id": "a", "agent": "researcher", "task": "Find the fee."}]},
        "researcher": [
            {"tool": "search_documents", "arguments": {"query": "mooring"}},
            {"answer": {"value": 1200, "source": source}},
        ],
        "writer": "1,200 kroner.",
        "check": SUPPORTED,
    }
    cases = pd.DataFrame([{"id": "1", "text": "The fee?", "label": "fee", "script": script}])
    slips = ["wrong_tool", "wrong_value", "bad_arguments", "invented_tool", "repeated_call"]
    llm = wk.model("mock-agent", **dict.fromkeys(slips, 0))
    flow, grid = wk.recipes.research(documents=pages), {"answer_threshold": [0.7, 0.9]}
    assert list(wk.sweep(flow, cases, llm=llm, grid=grid).table["auto_rate"]) == auto_rates
