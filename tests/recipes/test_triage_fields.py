import json
import math

import pandas as pd
import pytest

import wfkit as wk

LABELS = ["billing", "bug", "other"]
FIELDS = {"priority": {"ordered": ["P1", "P2", "P3"]}, "Tags": {"tags": ["app", "card", "web"]}}
SAID = {
    "label": "bug",
    "confidence": 0.9,
    "priority": "P2",
    "priority_confidence": 0.8,
    "Tags": ["web", "app"],
    "Tags_confidence": 0.7,
}


def run(llm, *answers, params=None, state=None, fields=FIELDS, **options):
    """The finished run, and the questions that a person was asked."""
    asked = []

    def reviewer(question):
        asked.append(question)
        return answers[len(asked) - 1]

    flow = wk.recipes.triage(LABELS, fields=fields, reply=False, **options)
    llm = wk.ScriptedLLM(llm) if isinstance(llm, list) else llm
    done = flow.run({"text": "It crashes"} | (state or {}), llm, params, reviewer=reviewer)
    assert done.status == "completed", done.error
    return done, asked


def test_one_call_gives_the_label_and_every_field():
    done, asked = run([('Values of "priority", in order:\n- P1\n- P2\n- P3', SAID)])
    assert not asked
    assert done.state.items() >= (SAID | {"Tags": ["app", "web"]}).items()
    assert done.path[-2:] == ["handle:bug", "archive"]


def test_a_person_is_asked_only_about_the_doubtful_field():
    done, [question] = run([SAID | {"priority_confidence": 0.3}], "P1")
    assert (question.node, question.options) == ("review:priority", ("P2", "P1", "P3"))
    assert (done.state["priority"], done.state["route"]) == ("P1", "bug")


@pytest.mark.parametrize(
    ("params", "nodes"),
    [
        ({"threshold": 0.75}, ["review:Tags"]),
        ({"threshold": 0.75, "Tags_threshold": 0.5}, []),
        ({"priority_threshold": 0.85}, ["review:priority"]),
        ({"threshold": {"bug": 0.75}}, ["review:Tags"]),
    ],
)
def test_a_field_follows_threshold_until_it_has_its_own(params, nodes):
    _, asked = run([SAID], "app" if nodes == ["review:Tags"] else "P1", params=params)
    assert [question.node for question in asked] == nodes


@pytest.mark.parametrize(
    ("answers", "tags"),
    [(["Web, card"], ["card", "web"]), (["none"], []), (["crad", "card"], ["card"])],
)
def test_a_person_types_tags_and_is_asked_again_after_a_slip(answers, tags):
    done, asked = run([SAID | {"Tags_confidence": 0.1}], *answers)
    assert (done.state["Tags"], len(asked)) == (tags, len(answers))


def test_a_bad_field_is_asked_for_again_and_then_goes_to_a_person_alone():
    bad = SAID | {"priority": "P9"}
    done, asked = run([bad, ('not one of the values of "priority"', bad), bad], "P3")
    assert [question.node for question in asked] == ["review:priority"]
    assert (done.state["label"], done.state["Tags"]) == ("bug", ["app", "web"])


def test_a_ticket_that_no_model_saw_has_all_its_fields_settled_by_a_person():
    done, _ = run([], "bug", "P1", "app", state={"sender_verified": False})
    assert done.path[2:] == ["escalate", "review:priority", "review:Tags", "dispatch", "archive"]


def test_a_ticket_that_is_escalated_later_enters_no_node_twice():
    flow = wk.recipes.triage(LABELS, fields=FIELDS)
    done = flow.run({"text": "It crashes"}, wk.ScriptedLLM([SAID, ""]), reviewer=lambda _: "bug")
    assert done.path[-4:] == ["dispatch", "handle:bug", "escalate", "archive"]


def test_a_stored_run_waits_for_each_doubtful_field(tmp_path):
    flow, store = wk.recipes.triage(LABELS, fields=FIELDS, reply=False), tmp_path / "runs.db"
    flow.run({"text": "Hi"}, wk.ScriptedLLM([SAID]), {"threshold": 0.85}, store=store, run_id="r")
    assert flow.resume("r", store, "P1").status == "waiting"
    state = flow.resume("r", store, "card").state
    assert (state["priority"], state["Tags"], state["archived"]) == ("P1", ["card"], True)
    assert flow.replay("r", store).state == state


def test_a_cascade_passes_a_ticket_on_if_any_field_is_doubtful():
    cheap = wk.ScriptedLLM([SAID | {"confidence": 0.99, "priority_confidence": 0.99}])
    done, _ = run({"cheap": cheap, "default": wk.ScriptedLLM([SAID])}, cascade=True)
    assert "classify" in done.path


def test_each_field_takes_its_confidence_from_its_own_tokens():
    tokens = [
        ('{"label": "', 1),
        ("bug", 0.9),
        ('", "confidence": 1, "priority": "', 1),
        ("P", 0.8),
        ("2", 0.5),
        ('", "priority_confidence": 1, "Tags": ', 1),
        ('["web"', 0.9),
        ("]", 0.7),
        (', "Tags_confidence": 1}', 0.1),
    ]
    logprobs = tuple((token, math.log(chance)) for token, chance in tokens)
    reply = wk.Reply("".join(token for token, _ in tokens), logprobs=logprobs)
    state = run([reply], params={"threshold": 0})[0].state
    found = [state[key] for key in ("confidence", "priority_confidence", "Tags_confidence")]
    assert found == pytest.approx([0.9, 0.4, 0.63])


def test_votes_are_counted_for_each_field_and_give_the_runners_up():
    replies = [SAID, SAID | {"label": "other", "Tags": ["app", "web"]}, SAID | {"priority": "P3"}]
    llm = wk.model(wk.FunctionLLM(lambda request: json.dumps(replies[request.repeat])), votes=3)
    state = run(llm)[0].state
    assert (state["priority_confidence"], state["Tags_confidence"]) == (2 / 3, 1)
    assert (state["alternatives"], state["priority_alternatives"]) == (["other"], ["P3"])


def test_the_baseline_learns_each_field_from_its_column_and_leaves_tags_to_a_person():
    rows = [
        (f"{words} {urgency} {n}", label, priority)
        for words, label in [("it crashes", "bug"), ("my invoice", "billing")]
        for urgency, priority in [("urgent now", "P1"), ("no hurry", "P3"), ("hello", None)]
        for n in range(4)
    ]
    train = pd.DataFrame(rows, columns=["text", "label", "priority"])
    text = {"text": "it crashes, no hurry"}
    done, asked = run(wk.model("baseline", train=train), "app", state=text, threshold=0)
    assert (done.state["label"], done.state["priority"]) == ("bug", "P3")
    assert (done.state["alternatives"], done.state["priority_alternatives"]) == (
        ["billing"],
        ["P1"],
    )
    assert [question.node for question in asked] == ["review:Tags"]


def test_a_function_is_called_once_and_its_fields_go_to_a_person():
    calls = []
    llm = wk.classifier(lambda text: calls.append(text) or ("bug", 0.9))
    _, asked = run(llm, "P1", "app")
    assert (len(calls), len(asked)) == (1, 2)


def test_the_mock_reads_the_fields_from_the_columns():
    table = pd.DataFrame(
        [{"text": "It crashes", "label": "bug", "priority": "p3", "tags": "web app"}]
    )
    state = run(wk.MockLLM(table, accuracy=1))[0].state
    assert (state["priority"], state["Tags"]) == ("P3", ["app", "web"])


def test_the_empty_label_of_unlabelled_tickets_is_ignored():
    assert wk.recipes.triage(["", "bug"]).routes == {"bug": "bug"}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"label": ["a"]}, "already uses"),
        ({"reply": ["a"]}, "itself uses"),
        (["priority"], "needs the values"),
        ({"priority": "P1"}, "list of values"),
        ({"priority": "ordered"}, "in order"),
        ({"priority": {"orderd": ["P1"]}}, '"ordered"'),
    ],
)
def test_a_field_that_cannot_work_is_refused(fields, message):
    with pytest.raises(wk.InputError, match=message):
        wk.recipes.triage(LABELS, fields=fields)
