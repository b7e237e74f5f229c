import shutil
from pathlib import Path

import pytest

import wfkit as wk

FIXTURE = Path(__file__).parents[1] / "fixtures" / "labelling-format-1.jsonl"


def test_format_1_opens_and_goes_on(make_desk):
    desk = make_desk(n=300)
    shutil.copy(FIXTURE, desk.path)
    labelling = desk.open(sample=170)
    assert labelling.recommendation.threshold == 0.5436
    assert (labelling.tickets.label != "").sum() == 93 and len(labelling.skipped) == 1
    assert "Round 2 of at most 2" in str(labelling)
    assert desk.finish(labelling) and labelling.recommendation.policy.certified


def test_a_workflow_may_gain_a_parameter_but_not_change_one(desk):
    desk.flow.params["tone"] = "plain"
    asked = desk.open().next()["id"].tolist()
    desk.flow.params["added"] = 1
    assert desk.open().next()["id"].tolist() == asked
    desk.flow.params["tone"] = "warm"
    with pytest.raises(wk.InputError, match="other parameters"):
        desk.open()


def test_a_restart_goes_on_with_the_file_in_any_order_and_a_line_cut_short(desk):
    first = desk.open()
    batch = first.next()
    first.answer({batch.id[0]: desk.truth[batch.id[0]]})
    with desk.path.open("ab") as file:
        file.write('{"answers":{"0001":"退'.encode()[:-1])
    second = desk.open(tickets=desk.tickets[::-1])
    assert second.next().id.tolist() == batch.id[1:].tolist()
    second.answer({batch.id[1]: desk.truth[batch.id[1]]})
    assert first.next().id.tolist() == batch.id[2:].tolist()
    assert "1 line that cannot be read" in str(first)


def test_another_model_workflow_or_ticket_set_is_noticed(desk):
    desk.open().next()
    saved = desk.path.read_bytes()
    changes = [
        ({"llm": wk.classifier(desk.opinions.get, name="other")}, "another model"),
        ({"llm": wk.classifier(lambda text: ("bug", 0.9), name="mine")}, "get another label"),
        ({"flow": wk.recipes.triage(desk.labels)}, "another workflow"),
        ({"flow": wk.recipes.triage(desk.labels, reply=False, instructions="Hi")}, "prompt"),
        ({"tickets": desk.tickets[1:]}, "other tickets"),
        ({"max_error": 0.2}, "max_error=0.1, not 0.2"),
        ({"seed": 1}, "seed=0"),
        ({"trust_labels": True}, "trust_labels=False"),
    ]
    for change, message in changes:
        with pytest.raises(wk.InputError, match=message):
            desk.open(**change)
    surer = wk.classifier(lambda text: (desk.opinions[text][0], 1), name="mine")
    with pytest.warns(UserWarning, match="now handled otherwise"):
        desk.open(llm=surer)
    assert desk.path.read_bytes() == saved


def test_trusted_labels_cannot_be_edited_afterwards(make_desk):
    desk = make_desk(n=150)
    desk.open(tickets=desk.tickets.assign(label=list(desk.truth.values())), trust_labels=True)
    with pytest.raises(wk.InputError, match="other tickets or labels"):
        desk.open(tickets=desk.tickets.assign(label=list(desk.said.values())), trust_labels=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,text\n1,hello\n", "not the file of a labelling"),
        ("", "not the file of a labelling"),
        ('{"format": 2, "kind": "wfkit labelling"}\n', "needs a newer wfkit"),
    ],
)
def test_any_other_file_is_left_as_it_is(desk, content, message):
    desk.path.write_text(content)
    with pytest.raises(wk.InputError, match=message):
        desk.open()
    assert desk.path.read_text() == content
