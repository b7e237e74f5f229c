import json
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

import wfkit as wk

FIXTURES = Path(__file__).parents[1] / "fixtures"
LABELS = ["billing", "bug", "login", "shipping"]

LIVE = """
import json, sys, warnings, wfkit as wk
warnings.simplefilter("error", UserWarning)
flow = wk.recipes.triage(["billing", "bug", "login", "shipping"]).with_policy(sys.argv[1])
llm = wk.model(f"tuned:{sys.argv[1]}")
print(json.dumps([flow.run({"text": text}, llm=llm).state["confidence"] for text in sys.argv[2:]]))
"""


@pytest.fixture(scope="module")
def local(make_desk):
    return wk.tune(make_desk(300, vague=0.1))


def test_another_process_runs_the_saved_model_to_the_last_digit(local, tmp_path):
    local.save(tmp_path / "tuned")
    tickets = local.evaluation.tickets.head(20)
    command = [sys.executable, "-c", LIVE, tmp_path / "tuned", *tickets["text"]]
    assert json.loads(subprocess.check_output(command)) == tickets["confidence"].tolist()
    with ZipFile(tmp_path / "tuned") as saved:
        assert {Path(name).suffix for name in saved.namelist()} == {".json", ".npy"}


def test_a_model_that_asks_an_llm_needs_the_same_one_again(make_desk, make_reader, tmp_path):
    tickets = make_desk(600)
    reader, spec = make_reader(tickets), f"tuned:{tmp_path / 't.zip'}"
    tuned = wk.tune(tickets, reader, prompts=["label"])
    tuned.save(tmp_path / "t.zip")
    before = tuned.evaluation.tickets.head(30)
    again = wk.evaluate(tuned.workflow, before[["id", "text", "label"]], wk.model(spec, llm=reader))
    assert again.tickets["confidence"].tolist() == before["confidence"].tolist()
    assert again.requests_sent and not any("policy" in note for note in again.notes)
    with pytest.raises(wk.InputError, match="tuned with reader, and still asks it"):
        wk.model(spec)
    with pytest.warns(UserWarning, match="tuned with reader and not keywords"):
        wk.model(spec, llm="keywords")


def test_masking_is_remembered_and_applied_to_a_live_run(make_desk, make_reader, tmp_path):
    tickets = make_desk(300, vague=0)
    tickets = wk.load_tickets(tickets.assign(text=tickets["text"] + " ann@example.com"), mask=True)
    wk.tune(tickets).save(tmp_path / "t.zip")
    with ZipFile(tmp_path / "t.zip") as saved:
        assert b"ann@example.com" not in saved.read("model.json")
    flow = wk.recipes.triage(LABELS).with_policy(tmp_path / "t.zip")
    run = flow.run({"text": "invoice bob@example.com"}, wk.model(f"tuned:{tmp_path / 't.zip'}"))
    assert run.state["text"] == "invoice [EMAIL]"
    assert "bob@" not in repr(run.events)


def test_an_uncertified_model_is_saved_with_no_policy(make_desk, tmp_path):
    tuned = wk.tune(make_desk(140, vague=1))
    tuned.save(tmp_path / "t.zip")
    assert wk.model(f"tuned:{tmp_path / 't.zip'}").name == "tuned"
    with pytest.raises(wk.InputError, match="holds no policy: no threshold was certified"):
        wk.recipes.triage(LABELS).with_policy(tmp_path / "t.zip")
    with pytest.raises(wk.InputError, match="no setting to ship"):
        tuned.workflow  # noqa: B018


def test_format_1_opens():
    file = FIXTURES / "tuned-format-1.zip"
    llm = wk.classifier(lambda text: "bug", name="fixture")
    model, flow = wk.model(f"tuned:{file}", llm=llm), wk.recipes.triage(LABELS).with_policy(file)
    sure, vague = (flow.run({"text": text}, model).state for text in ("parcel courier", "help"))
    assert (sure["route"], sure["reason"]) == ("shipping", "From similar past tickets.")
    assert vague["label"] == "bug"
    assert vague["confidence"] == pytest.approx(0.9928, abs=1e-4)
    assert wk.Policy.load(file).masked == ("text",)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "needs a newer wfkit"),
        ({"kind": "x"}, "no tuned model"),
        ({"predictors": [1]}, "dam"),
    ],
)
def test_a_bad_file_is_named(local, tmp_path, change, message):
    local.save(tmp_path / "good.zip")
    with ZipFile(tmp_path / "good.zip") as good, ZipFile(tmp_path / "bad.zip", "w") as bad:
        for name in good.namelist():
            content = good.read(name)
            bad.writestr(
                name, json.dumps(json.loads(content) | change) if name == "model.json" else content
            )
    with pytest.raises(wk.InputError, match=message):
        wk.model(f"tuned:{tmp_path / 'bad.zip'}")


def test_a_missing_or_cut_file_is_named(local, tmp_path):
    with pytest.raises(wk.InputError, match="Cannot read the tuned model"):
        wk.model(f"tuned:{tmp_path / 't.zip'}")
    local.save(tmp_path / "t.zip")
    (tmp_path / "t.zip").write_bytes((tmp_path / "t.zip").read_bytes()[:2000])
    with pytest.raises(wk.InputError, match="is damaged"):
        wk.model(f"tuned:{tmp_path / 't.zip'}")
