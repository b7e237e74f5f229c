from pathlib import Path

import pytest

BUILDER = """
from pathlib import Path
import wfkit as wk

def build(answer_file, confidence=0.1):
    flow = wk.Workflow("fixed", {"threshold": 0.6})

    @flow.node()
    def classify(ctx):
        ctx.state.update(label=Path(answer_file).read_text(), confidence=confidence)
        if not ctx.passes(confidence, "threshold"):
            ctx.ask_human("Which?")

    return flow
"""


@pytest.fixture
def suite(wfkit):
    Path("suites").mkdir()
    Path("suites/fixed_answer.py").write_text(BUILDER)
    Path("suites/answer.txt").write_text("bug")
    Path("suites/s.yaml").write_text(
        "tickets: ../tickets.csv\nworkflow: fixed_answer:build\ncandidates: [mock]\n"
        "arguments: {answer_file: ./answer.txt}"
    )
    return "suites/s.yaml"


def test_a_path_among_the_arguments_is_found_beside_the_suite(wfkit, suite):
    metrics = wfkit(suite, "--json").first["metrics"]
    assert (metrics["accuracy"], metrics["auto_rate"]) == (0.5, 0)


def test_a_flag_adds_to_the_arguments_of_a_suite(wfkit, suite):
    assert wfkit(suite, "--argument", "confidence=0.9", "--json").first["metrics"]["auto_rate"] == 1


def test_an_argument_that_the_workflow_does_not_take_is_refused(wfkit, suite):
    result = wfkit(suite, "--argument", "confidense=0.9")
    assert result.status == 2 and "does not take confidense (--argument)" in result.err
