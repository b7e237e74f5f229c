from pathlib import Path
from xml.etree import ElementTree

import pytest

import wfkit as wk


@pytest.fixture
def suite(wfkit, make_tickets):
    make_tickets(300).to_csv("many.csv", index=False)

    def run(settings, *flags, accuracy=0.95, seed=0):
        mock = f"{{model: mock, accuracy: {accuracy}, seed: {seed}}}"
        head = f"tickets: many.csv\ncandidates: [{mock}]\n"
        Path("suite.yaml").write_text(head + settings, "utf-8")
        return wfkit("suite.yaml", *flags)

    return run


def test_gates_set_the_exit_status_and_fill_junit_and_markdown(suite):
    Path("my_scores.py").write_text("def short(ticket, run):\n    return len(run.path) < 9\n")
    gates = """
name: "A | <b>@team</b> [x](http://y)"
scorers: {short: "my_scores:short"}
gates: {floors: {accuracy: 0.85, short: 0.3}, ceilings: {failure_rate: 0}, certified: true}
"""
    flags = ["--json", "--junit", "j.xml", "--markdown", "m.md"]
    assert suite(gates, *flags).status == 0
    worse = suite(gates, *flags, accuracy=0.4)
    failed = ["accuracy at least 0.85", "certified"]
    assert (
        worse.status == 1 and [g["gate"] for g in worse.json["gates"] if not g["passed"]] == failed
    )
    cases = ElementTree.parse("j.xml").find("testsuite")
    assert (cases.get("tests"), cases.get("failures")) == ("4", "2")
    assert [case.get("name") for case in cases if case.find("failure") is not None] == failed
    summary = Path("m.md").read_text("utf-8")
    assert "| FAIL | mock (simulated) | accuracy at least 0.85 |" in summary
    assert "A \\| \\<b\\>@\u2060team\\</b\\> \\[x\\](http\\://y)" in summary


def test_only_a_significant_regression_fails(suite):
    assert suite("", "--save", "base.jsonl.gz").status == 0
    gate = "gates: {no_regression: base.jsonl.gz}"
    slightly = suite(gate, "--json", accuracy=0.94, seed=1)
    assert slightly.status == 0 and len(slightly.json["gates"]) == 3
    before = Path("base.jsonl.gz").read_bytes()
    worse = suite("", "--against", "base.jsonl.gz", "--save", "base.jsonl.gz", accuracy=0.7)
    assert worse.status == 1 and "FAIL    mock (simulated)  accuracy no worse" in worse.out
    assert Path("base.jsonl.gz").read_bytes() == before and "is kept as it was" in worse.out


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("gates: {floors: {acuracy: 0.5}}", 'Did you mean "accuracy"'),
        ("gates: {no_regression: gone.jsonl}", "Cannot read the result"),
        ("scorers: {a: 'nowhere:fn'}", "Cannot load scorer"),
        ("gates: {ceilings: {auto_error: 5}}", "write 5% as 0.05"),
        ("recommend: {max_human: 0.3}\ngates: {certified: true}", "needs max_error"),
        (
            "scorers: {a: 'operator:eq'}\ngates: {no_regression: {against: x, metrics: a}}",
            "which way is worse",
        ),
        ("recommend: {error: queue}", "recommend.error"),
        ("policy: many.csv", "is not valid JSON"),
    ],
)
@pytest.mark.report
def test_a_bad_gate_is_found_before_the_run(suite, settings, message):
    result = suite(settings)
    assert result.status == 2 and message in result.err and not Path("wfkit-out").exists()


def test_an_unknown_figure_passes_no_gate_and_a_stopped_run_is_not_judged(suite):
    gates = "threshold: 1.5\ngates: {ceilings: {auto_error: 0.05}}"
    unknown = suite(gates, "--limit", "20", "--json")
    assert unknown.status == 1 and unknown.json["gates"][0]["seen"] == "unknown"
    assert suite(gates, "--budget", "0.001", "--junit", "j.xml").status == 3
    assert ElementTree.parse("j.xml").find("testsuite").get("errors") == "1"


def test_certified_judges_the_threshold_that_the_suite_names(suite):
    gates = "max_error: 0.1\ngates: {certified: true}\nthreshold: "
    assert [suite(gates + t, accuracy=0.85).status for t in ("0", "0.85")] == [1, 0]


def test_a_result_of_other_tickets_passes_no_gate_and_no_input_is_overwritten(suite, make_tickets):
    suite("", "--limit", "30", "--save", "base.jsonl")
    for flags in (["--export", "base.jsonl"], ["--markdown", "suite.yaml"]):
        assert "is being read" in suite("", "--against", "base.jsonl", *flags).err
    tickets = make_tickets(300)
    tickets.assign(text=tickets.text.where(tickets.index < 60, "new")).to_csv("many.csv")
    result = suite("", "--against", "base.jsonl")
    assert result.status == 1 and "share only" in result.out


@pytest.mark.report
def test_a_policy_is_saved_and_then_evaluated(suite):
    tuned = suite("", "--per-class", "--save-policy", "policy.json", "--json").first
    assert "By label, rounded: refund 0." in Path("wfkit-out/report.html").read_text("utf-8")
    assert wk.Policy.load("policy.json").params == tuned["recommendation"]["params"]
    held = suite("", "--policy", "policy.json", "--limit", "30", accuracy=0.8)
    assert "You named threshold by label" in held.out and "other settings" in held.out
    unsafe = suite("", "--save-policy", "none.json", "--limit", "20")
    assert "policy is not written" in unsafe.out and not Path("none.json").exists()


@pytest.mark.report
def test_a_cascade_from_the_command_line(wfkit):
    result = wfkit(
        "tickets.csv", "--cheap", "keywords", "--model", "mock", "--least-cost", "--json"
    )
    assert result.first["name"] == "keywords, then mock"
    assert set(result.first["recommendation"]["params"]) >= {"threshold", "cheap_threshold"}
    assert "The settings that were weighed" in Path("wfkit-out/report.html").read_text("utf-8")


def test_the_notebooks_are_copied_and_an_edited_one_is_kept(wfkit):
    assert wfkit("mine", command="notebooks").status == 0
    first, *others = sorted(Path("mine").glob("*.ipynb"))
    first.write_text("edited")
    assert wfkit("mine", command="notebooks").out.count("Kept") == len(others) + 1
    assert first.read_text() == "edited"
