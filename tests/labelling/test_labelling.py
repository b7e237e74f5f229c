import warnings

import pandas as pd
import pytest

import wfkit as wk


def test_it_certifies_with_no_label_for_tickets_that_go_to_people(desk, tmp_path):
    labelling = desk.open()
    assert "Go on" in str(labelling) and not labelling.recommendation.certified
    asked = desk.finish(labelling)
    advice = labelling.recommendation
    assert labelling.done and str(labelling).startswith("Stop")
    assert advice.certified and 0.5 < advice.threshold < 0.7 and advice.n == 270
    assert min(desk.confidence[id_] for id_ in asked) > advice.threshold - 0.1
    assert len(asked) == len(set(asked)) < 0.55 * 270

    advice.save(tmp_path / "policy.json")
    flow = desk.flow.with_policy(tmp_path / "policy.json")
    labelled = labelling.tickets.query("label != ''")
    assert dict(zip(labelled.id, labelled.label, strict=True)) == {i: desk.truth[i] for i in asked}
    handled = wk.evaluate(flow, labelled, desk.llm).tickets.query("handled == 'auto'")
    assert len(handled) / 270 == advice.auto_rate
    assert (~handled.correct).mean() == advice.auto_error


def test_a_batch_tells_nothing_of_the_model(desk):
    batch = desk.open().next()
    assert list(batch) == ["id", "text"] and not batch.attrs
    ranks = pd.DataFrame({"place": batch.index, "sure": batch.id.map(desk.confidence)})
    assert abs(ranks.corr("spearman").iloc[0, 1]) < 0.35


def test_a_hopeless_model_is_stopped_within_its_first_batch(make_desk):
    desk = make_desk(risk=lambda confidence: 0.9)
    labelling, answers = desk.open(), 0
    while len(batch := labelling.next()):
        labelling.answer({batch.id[0]: desk.truth[batch.id[0]]})
        answers += 1
    assert answers < 10 and "clearly over the target" in str(labelling)
    with pytest.raises(wk.InputError, match="no setting to ship"):
        labelling.recommendation.save(desk.path.with_name("policy.json"))


def test_skipping_the_hard_tickets_gains_nothing(make_desk):
    desk = make_desk(risk=lambda confidence: 0.2)
    labelling = desk.open()
    batch = labelling.next().id
    labelling.answer({i: desk.truth[i] if desk.truth[i] == desk.said[i] else None for i in batch})
    assert labelling.done and not labelling.recommendation.certified


def test_a_skip_can_be_answered_later(desk):
    labelling = desk.open()
    labelling.answer(dict.fromkeys(labelling.next().id[:8]))
    assert labelling.done and "answer the skipped" in str(labelling)
    labelling.answer({id_: desk.truth[id_] for id_ in labelling.skipped.id})
    desk.finish(labelling)
    assert labelling.recommendation.certified and labelling.skipped.empty


def test_an_added_round_asks_only_new_tickets_and_keeps_what_was_certified(desk):
    labelling = desk.open()
    with pytest.raises(wk.InputError, match="Go on"):
        labelling.add_round()
    first, before = desk.finish(labelling), labelling.recommendation
    labelling.add_round()
    assert labelling.recommendation.threshold == before.threshold
    second = desk.finish(labelling)
    assert second and not set(first) & set(second)
    assert labelling.recommendation.threshold <= before.threshold
    with pytest.raises(wk.InputError, match="No round can be added"):
        labelling.add_round()


def test_an_answer_can_change_only_until_its_test_is_decided(desk):
    labelling = desk.open()
    first = labelling.next().id[0]
    wrong = next(label for label in desk.labels if label != desk.truth[first])
    labelling.answer({first: wrong})
    labelling.answer({first: desk.truth[first].upper()})
    desk.finish(labelling)
    with pytest.raises(wk.InputError, match="a test has counted it"):
        labelling.answer({first: wrong})


def test_one_bad_answer_saves_none(desk):
    labelling = desk.open()
    batch = labelling.next()
    with pytest.raises(wk.InputError, match='Did you mean "billing"'):
        labelling.answer({batch.id[0]: "bug", batch.id[1]: "biling"})
    assert labelling.next().equals(batch)


def test_noisy_history_gets_a_second_look_whether_or_not_the_model_agrees(desk):
    flipped = {i: "bug" if desk.truth[i] != "bug" else "billing" for i in list(desk.truth)[::5]}
    noisy = desk.tickets.assign(label=desk.tickets.id.map(desk.truth | flipped))
    trusting = desk.open(tickets=noisy, trust_labels=True, path=desk.path.with_name("a.jsonl"))
    assert trusting.done and not trusting.recommendation.certified

    labelling = desk.open(tickets=noisy)
    assert desk.finish(labelling) == desk.finish(desk.open(path=desk.path.with_name("b.jsonl")))
    assert labelling.recommendation.certified and "second look changed" in str(labelling)


def test_trusted_labels_are_not_asked_for_again(desk):
    half = {id_: desk.truth[id_] for id_ in list(desk.truth)[::2]}
    mixed = desk.tickets.assign(label=desk.tickets.id.map(half).fillna(""))
    labelling = desk.open(tickets=mixed, trust_labels=True)
    assert not half.keys() & desk.finish(labelling) and labelling.recommendation.certified


def test_the_models_suggestions_are_no_evidence(make_tickets, tmp_path):
    tickets = make_tickets(150)
    tickets["text"] = [f"all about {f'{t.label} ' * 5}{t.id}" for t in tickets.itertuples()]
    llm = wk.classifier(lambda text: (text.split()[2], 0.9), name="mine")
    flow = wk.recipes.triage(tickets.label, reply=False)
    tickets.loc[[20, 41, 60], "label"] = ["standard", "refund", "standard"]
    suspects = wk.evaluate(flow, tickets, llm).label_errors()
    assert "no evidence" in repr(suspects) and "no evidence" in suspects._repr_html_()
    labelling = wk.label(flow, tickets, llm, tmp_path / "labels.jsonl")
    with pytest.raises(wk.InputError, match="suggestions never are"):
        labelling.answer(dict(zip(suspects.id, suspects.predicted, strict=True)))


def test_tickets_that_the_model_learnt_from_are_never_drawn(desk):
    tickets = desk.tickets.assign(label=desk.tickets.id.map(desk.truth))
    with pytest.raises(wk.InputError, match="other tickets to learn from"):
        desk.open(tickets=tickets, llm=wk.model("baseline"))
    train = tickets[:300].assign(text=tickets.text.str.upper())
    labelling = desk.open(llm=wk.model("baseline", train=train))
    assert "leaving out 300 that the model has learnt from" in str(labelling)
    assert labelling.next(at_least=500).id.min() >= "0300"


def test_a_wrong_label_on_the_right_route_is_no_wrong_route(desk):
    flow = wk.recipes.triage(desk.labels, dict.fromkeys(desk.labels, "desk"), reply=False)
    labelling = desk.open(error="route", flow=flow)
    desk.finish(labelling)
    assert labelling.recommendation.auto_rate > 0.9 and "lowest" in str(labelling)
    assert labelling.recommendation.policy.error == "route"


def test_another_model_is_certified_on_a_plain_random_sample(desk):
    labelling = desk.open()
    easy = desk.finish(labelling)
    with pytest.raises(wk.InputError, match="no random sample"):
        labelling.split()
    labelling.add_random(100)
    with pytest.raises(wk.InputError, match="would bias it"):
        labelling.split()
    assert 40 < len(desk.finish(labelling)) < 80
    learning, certifying = labelling.split()
    assert len(certifying) == 100 and len(learning) == 500
    assert certifying.label.tolist() == certifying.id.map(desk.truth).tolist()
    assert 0.4 < certifying.id.map(desk.confidence).mean() < 0.6
    assert set(learning.id[learning.label != ""]) == set(easy) - set(certifying.id)


def test_copies_are_asked_once_and_repeated_ids_are_told_apart(desk):
    tickets = pd.concat([desk.tickets, desk.tickets]).assign(id="7")
    labelling = desk.open(tickets=tickets)
    batch = labelling.next()
    assert batch.id.is_unique and batch.text.is_unique
    labelling.answer({batch.id[0]: "bug"})
    assert labelling.tickets.query("label == 'bug'").text.tolist() == [batch.text[0]] * 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sample": 20}, "takes 29 with none wrong"),
        ({"max_error": 5}, "share between 0 and 1"),
        ({"labels": ["bug"]}, "could not choose"),
        ({"error": "cost"}, '"label" or "route"'),
        ({"llm": wk.classifier(lambda text: "bug")}, "automates none"),
    ],
)
def test_a_set_up_that_cannot_certify_is_refused_and_leaves_no_file(desk, change, message):
    with pytest.raises(wk.InputError, match=message):
        desk.open(**change)
    assert not desk.path.exists()


def test_sheets_go_out_and_back_and_a_second_persons_answer_replaces_none(desk, tmp_path):
    labelling, path = desk.open(), tmp_path / "sheet.csv"
    assert labelling.save_sheet(path, at_least=80) >= 80
    whole = pd.read_csv(path, dtype=str)
    whole = whole.assign(label=whole.id.map(desk.truth), id=whole.id.astype(int))
    sheet = whole[:10].copy()
    sheet.loc[:2, "label"] = ["(skip)", "", "bugs"]
    sheet.sort_values("text").to_csv(path, index=False)
    with pytest.warns(UserWarning, match='"bugs" is not a label'):
        assert labelling.read_sheet(path) == 8
    assert len(labelling.skipped) == 1

    other = sheet[3:4].assign(label=next(x for x in desk.labels if x != sheet.label[3]))
    other.to_csv(path, index=False)
    with pytest.warns(UserWarning, match="keeps its answer"):
        assert labelling.read_sheet(path) == 0

    whole.to_csv(path, index=False)
    with warnings.catch_warnings(action="error"):
        assert labelling.read_sheet(path) == len(whole) - 7
    assert labelling.recommendation.certified


def test_the_widget_saves_each_answer_and_ends_with_the_advice(make_desk):
    desk = make_desk(risk=lambda confidence: 1)
    labelling = desk.open()
    box = labelling.widget()
    field, first = box.children[1], labelling.next().id[0]
    for stray in ("\n", "bug\nb", "bug\n\n", "nothing\n", "<\n"):
        field.value = stray
    assert (labelling.tickets.label == "").all()
    field.value = "退\n"
    assert desk.open().tickets.set_index("id").label[first] == "退款"
    while not labelling.done:
        field.value = desk.truth[labelling.next().id[0]] + "\n"
    assert len(box.children) == 1 and "Stop" in box.children[0].value
