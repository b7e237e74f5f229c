import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wfkit as wk

ONE_PROMPT = {"prompts": ["standard"]}


@pytest.fixture(scope="module")
def parts(make_desk):
    return make_desk(400), make_desk(400, seed=1)


@pytest.fixture(scope="module")
def tuned(parts, make_reader):
    return wk.tune(parts[0], make_reader(*parts), parts[1], **ONE_PROMPT)


def test_past_tickets_turn_a_saturated_model_into_certified_automation(tuned, parts, make_reader):
    flow = wk.recipes.triage(parts[0]["label"], reply=False)
    assert not wk.sweep(flow, parts[1], llm=make_reader(*parts)).recommend().certified
    table = tuned.table.set_index("candidate")
    assert table.loc["reader", "expected_auto"] < 0.05
    assert tuned.recommendation.certified
    assert tuned.recommendation.auto_rate > table.loc["baseline", "expected_auto"] > 0.6


def test_a_cascade_wins_on_cost_and_says_what_it_saves(tuned):
    chosen = tuned.table[tuned.table["chosen"]].squeeze()
    assert chosen["candidate"] == "words, then reader if unsure"
    assert chosen["llm_cost"] == pytest.approx(0.01 * chosen["llm_share"])
    assert tuned.evaluation.metrics["llm_cost"] < 0.005
    saved = 1000 * (1 - chosen["llm_share"])
    assert f"saves {saved:.0f} calls in every 1,000, worth " in " ".join(tuned.notes)
    assert tuned.requests_sent == round(400 + 400 * tuned.evaluation.metrics["llm_cost"] / 0.01)


def test_triage_with_the_model_and_its_params_is_what_was_certified(tuned, parts):
    advice, flow = tuned.recommendation, wk.recipes.triage(parts[1]["label"])
    again = wk.evaluate(flow, parts[1], llm=tuned.model, params=advice.params)
    assert again.metrics["auto_rate"] == advice.auto_rate
    assert again.metrics["auto_error"] == advice.auto_error
    run = tuned.workflow.run({"text": "my parcel and its tracking"}, llm=tuned.model)
    assert (run.status, run.state["route"]) == ("completed", "shipping")


def test_it_shows_a_sentence_the_candidates_and_three_targets(tuned):
    shown = repr(tuned)
    assert shown.startswith('Chose "words, then reader if unsure". Use threshold')
    assert all(name in shown and name in tuned._repr_html_() for name in tuned.table["candidate"])
    assert tuned.recommendation.targets["max_error"].tolist() == [0.02, 0.05, 0.1]
    assert "Embeddings" not in shown  # Little is left for them to gain.
    assert len(tuned.plot().axes[0].patches) == len(tuned.table)


def test_an_evaluation_on_the_learning_tickets_is_called_flattering(tuned, parts):
    result = wk.evaluate(tuned.workflow, parts[0].head(9), llm=tuned.model)
    assert any("learnt from 9 tickets evaluated here" in note for note in result.notes)


@settings(max_examples=4)
@given(st.lists(st.sampled_from(["billing", "bug", "login", "new"]), min_size=70, max_size=70))
def test_the_certifying_labels_change_nothing_that_was_learnt(
    make_desk, make_reader, tmp_path_factory, labels
):
    from zipfile import ZipFile

    learning, test = make_desk(60), make_desk(70, seed=1)
    found = []
    for number, certifying in enumerate([test, test.assign(label=labels)]):
        reader, file = make_reader(learning, test), tmp_path_factory.mktemp("t") / f"{number}.zip"
        tuned = wk.tune(learning, reader, certifying, prompts=["examples"])
        tuned.save(file)
        with ZipFile(file) as saved:
            model = {name: saved.read(name) for name in saved.namelist() if name != "policy.json"}
        (curve,) = tuned.recommendation._curves.values()
        tested = curve.thresholds, curve.order(0.05).tolist()
        found.append((model, tuned.table.to_dict(), tested, [r.messages for r in reader.requests]))
    assert found[0] == found[1]


def test_the_order_of_the_rows_does_not_matter_and_the_seed_does(make_desk):
    tickets = make_desk(200)
    first, again, other = (
        wk.tune(table, max_error=0.2, seed=seed).evaluation.tickets[["id", "confidence"]]
        for table, seed in [(tickets, 0), (tickets[::-1], 0), (tickets, 1)]
    )
    assert first.equals(again)
    assert set(first["id"]) != set(other["id"])


def test_duplicates_stay_together_and_count_once(make_desk):
    tickets = make_desk(160)
    copies = tickets.assign(id="copy " + tickets["id"], text=tickets["text"].str.upper())
    tuned = wk.tune(pd.concat([tickets, copies]), max_error=0.2)
    assert tuned.recommendation.n == 80
    assert not any("flatters" in note for note in tuned.evaluation.notes)

    tuned = wk.tune(tickets, test=pd.concat([make_desk(70, seed=1), copies.head(5)]))
    assert tuned.recommendation.n == 70
    assert "Left out 5 test tickets whose text it learnt from." in tuned.notes


def test_by_time_certifies_on_the_latest_tickets(make_desk):
    tickets = make_desk(200).assign(opened=pd.date_range("2030-01-01", periods=200))
    tuned = wk.tune(tickets, test=0.4, by_time="opened")
    assert set(tuned.evaluation.tickets["id"]) == set(tickets["id"][120:])


def test_labels_with_one_ticket_reach_the_test_in_their_share(make_desk):
    tickets = make_desk(240)
    tickets.loc[:39, "label"] = [f"rare {number}" for number in range(40)]
    tuned = wk.tune(tickets, test=0.25, max_error=0.2)
    assert tuned.evaluation.tickets["label"].str.startswith("rare").sum() == 10
    assert any("under 5 tickets to learn from" in note for note in tuned.notes)
    assert any("no ticket to learn from" in note for note in tuned.notes)


def test_a_model_with_no_confidence_still_adds_automation(parts, make_reader):
    reader = make_reader(*parts)

    def bare(text):
        return json.loads(reader.complete(wk.Request([{"content": text}])).text)["label"]

    table = wk.tune(parts[0], wk.classifier(bare, name="bare"), parts[1]).table
    expected = table.set_index("candidate")["expected_auto"]
    assert expected["bare"] == 0
    assert expected["words + bare"] > expected["words"] + 0.05


def test_each_prompt_is_tried_and_no_ticket_is_its_own_example(make_desk, make_reader):
    tickets = make_desk(130)
    reader = make_reader(tickets)
    names = wk.tune(tickets, reader, instructions="Route it.").table["candidate"].tolist()
    assert {"reader", "reader (label only)", "reader (examples)"} <= set(names)
    systems = [(r.messages[0]["content"], r.messages[-1]["content"]) for r in reader.requests]
    assert all(system.startswith("Route it.") and text not in system for system, text in systems)
    assert sum(system.count(" -> ") == 8 for system, _ in systems) >= 65
    assert sum(list(r.schema["properties"]) == ["label"] for r in reader.requests) >= 130


def test_an_out_of_scope_ticket_goes_to_a_person_in_any_workflow(make_desk):
    tuned = wk.tune(make_desk(300, vague=0), out_of_scope="login")
    flow = wk.recipes.triage(["billing", "bug", "login", "shipping"])
    run = flow.run({"text": "password locked"}, tuned.model, tuned.recommendation.params)
    assert (run.state["label"], run.status) == ("login", "waiting")
    assert 0.6 < tuned.recommendation.auto_rate < 0.85
    assert any("Xenova/all-MiniLM-L6-v2" in note for note in tuned.notes)


def test_a_budget_stops_it_and_the_rerun_pays_only_for_the_rest(make_desk, make_reader, tmp_path):
    tickets = make_desk(160)
    reader = make_reader(tickets)
    llm = wk.model(reader, cache=tmp_path)
    with pytest.raises(wk.ModelUnavailable, match="budget is spent"):
        wk.tune(tickets, llm, budget=1)
    assert len(reader.requests) == 100
    tuned = wk.tune(tickets, llm)
    assert tuned.requests_sent == len(reader.requests) - 100
    assert wk.tune(tickets, llm, budget=0).table.equals(tuned.table)


def test_the_estimate_sends_nothing_and_holds_the_bill(make_desk, server):
    tickets = make_desk(130)
    server.answer = lambda _: server.completion('{"label": "bug", "confidence": 0.9}')
    llm = server.model(price=(1, 1))
    estimate = wk.estimate_tuning(tickets, llm, prompts=["standard", "examples"])
    plain = wk.estimate_tuning(tickets, llm, prompts=["standard", "label"])
    assert not server.requests
    assert estimate.input_tokens.likely > 1.3 * plain.input_tokens.likely
    tuned = wk.tune(tickets, llm, prompts=["standard", "examples"])
    assert estimate.calls.low <= tuned.requests_sent <= estimate.calls.high
    assert estimate.calls.likely == 65 * 3


def test_a_failed_request_is_not_the_models_mistake(make_desk, make_reader):
    tickets = make_desk(200)

    class Flaky(wk.Wrapper):
        def complete(self, request):
            if request.messages[-1]["content"].endswith("7"):
                raise wk.ModelError("Filtered.")
            return self.inner.complete(request)

    tuned = wk.tune(tickets, Flaky(make_reader(tickets)), **ONE_PROMPT)
    assert tuned.table.set_index("candidate").loc["reader", "accuracy"] > 0.84
    assert any("whose request failed" in note for note in tuned.notes)


def test_votes_give_a_tuned_model_its_confidence(make_desk):
    tickets = make_desk(130)
    llm = wk.model("mock", accuracy=0.8, votes=3)
    tuned = wk.tune(tickets, llm, max_error=0.2, **ONE_PROMPT)
    assert tuned.requests_sent >= 3 * 65
    assert str(tuned.recommendation).startswith("Simulated") == tuned.model.simulated


def test_the_users_own_workflow_is_learnt_from_and_certified_whole(make_desk, make_reader):
    tickets = make_desk(300, vague=0).assign(plan=["free", "paid", "paid"] * 100)
    flow = wk.Workflow("mine", {"threshold": 0.5})

    @flow.node(to=["draft", "review"])
    def classify(ctx):
        menu = ["billing", "bug", "login", "shipping"]
        guess = ctx.classify(f"Subject: {ctx.state['text']}", menu, instructions="Mine.")
        ctx.state.update(label=guess.label, confidence=guess.confidence)
        sure = ctx.passes(guess.confidence)
        return "draft" if sure and ctx.state["plan"] == "paid" else "review"

    @flow.node()
    def draft(ctx):
        ctx.state["reply"] = ctx.llm("Write a reply.").text

    @flow.node()
    def review(ctx):
        ctx.state["label"] = ctx.ask_human("Which?")

    reader = make_reader(tickets.assign(text="Subject: " + tickets["text"]))
    tuned = wk.tune(tickets, reader, flow=flow, columns=["plan"], **ONE_PROMPT)
    assert reader.requests[0].messages[0]["content"].startswith("Mine.")
    assert 0.55 < tuned.recommendation.auto_rate < 0.75
    run = tuned.workflow.run({"text": "invoice charged", "plan": "paid"}, llm=tuned.model)
    assert (run.state["label"], run.state["reply"]) == ("billing", "Thank you.")


def test_a_workflow_that_never_classifies_is_explained(make_desk):
    flow = wk.Workflow("idle", {"threshold": 0.5})
    flow.node(name="nothing")(lambda ctx: None)
    with pytest.raises(wk.InputError, match=r"never asks ctx\.classify"):
        wk.tune(make_desk(130), flow=flow)


def test_only_wrong_routes_count_if_so_asked(make_desk):
    tickets = make_desk(400, vague=0)
    muddled = tickets["label"].isin(["bug", "login"])
    tickets.loc[muddled, "label"] = (["bug", "login"] * 200)[: muddled.sum()]
    routes = {"bug": "tech", "login": "tech"}
    by_label, by_route = (wk.tune(tickets, routes=routes, error=e) for e in ("label", "route"))
    assert by_label.recommendation.auto_rate < 0.65 < 0.9 < by_route.recommendation.auto_rate


def test_chinese_tickets_tune_and_are_offered_a_multilingual_model():
    tickets = wk.load_tickets("bundled")
    tuned = wk.tune(tickets[tickets["language"] == "zh"], max_error=0.3)
    assert tuned.table["accuracy"].min() > 0.4
    assert any("multilingual" in note for note in tuned.notes)


@pytest.mark.parametrize(
    ("size", "options", "message"),
    [
        (60, {}, "too few tickets to tune: 30 different ones .* takes 59"),
        (1, {}, "too few tickets"),
        (200, {"test": 30}, "a share such as 0.3"),
        (200, {"max_error": 5}, "between 0 and 1"),
        (200, {"prompts": ["example"]}, 'Did you mean "examples"'),
        (200, {"llm": {"default": "mock"}}, "a model or a list"),
        (200, {"out_of_scope": "Shipping"}, 'Did you mean "shipping"'),
        (200, {"routes": {"bugs": "x"}}, 'Did you mean "bug"'),
    ],
)
def test_bad_input_gets_a_plain_explanation(make_desk, size, options, message):
    with pytest.raises(wk.InputError, match=message):
        wk.tune(make_desk(size), **options)


def test_one_label_gets_a_plain_explanation(make_desk):
    with pytest.raises(wk.InputError, match='only one label, "bug"'):
        wk.tune(make_desk(200).assign(label="bug"))


def test_a_masked_ticket_is_not_shown_its_unmasked_self(make_desk, make_reader):
    past = make_desk(20)
    past.loc[0, "text"] = "write to ann@example.com about zebras"
    reader = make_reader(past)
    flow = wk.recipes.triage(past["label"], reply=False)
    flow.run({"text": wk.mask(past["text"][0])}, wk.model(reader, train=past))
    assert "zebras" not in reader.requests[0].messages[0]["content"]
    with pytest.warns(UserWarning, match="keywords learns nothing from train"):
        wk.model("keywords", train=past)


def test_few_labels_and_a_models_answers_on_the_rest_certify_on_people_alone(
    make_desk, make_reader
):
    tickets, rest = make_desk(30, vague=0), make_desk(300, seed=2, vague=0)
    test = make_desk(150, seed=1, vague=0)
    mixed = pd.concat([tickets, rest.assign(label=""), test.head(5).assign(label="")])
    mixed = wk.load_tickets(mixed, unlabelled=True)
    tuned = wk.tune(mixed, make_reader(tickets, rest, test), test, **ONE_PROMPT)
    assert "words, with model labels" in set(tuned.table["candidate"])
    assert any("also learnt from 300 tickets that reader labelled" in n for n in tuned.notes)
    assert tuned.recommendation.n == 150
    assert set(tuned.evaluation.tickets["id"]) == set(test["id"])
    assert any(
        "300 unlabelled tickets takes a language" in n for n in wk.tune(mixed, test=test).notes
    )


def test_a_bound_on_one_label_is_certified_with_the_error(make_desk):
    tickets = make_desk(1400, vague=0.15)
    loose = wk.tune(tickets, test=0.5, max_error=0.2).recommendation
    tight = wk.tune(tickets, test=0.5, max_error=0.2, max_miss={"login": 0.03}).recommendation
    assert loose.by_queue.loc["login", "astray"] > 5
    assert tight.by_queue.loc["login", "astray"] <= 1
    assert 0.7 < tight.auto_rate < loose.auto_rate
    assert tight.policy.bounds == ({"kind": "miss", "name": "login", "limit": 0.03},)


def test_fields_are_tuned_with_the_label_and_saved(make_desk, tmp_path):
    tickets = make_desk(400, vague=0)
    urgent, thanks = (tickets["text"].str.contains(word) for word in ("urgent", "thanks"))
    tickets["priority"] = urgent.map({True: "P1", False: "P2"}).mask(tickets.index % 9 == 0, "")
    tickets["tags"] = thanks.map({True: "polite, open", False: "open"})
    fields = {"priority": {"ordered": ["P1", "P2"]}, "tags": {"tags": ["open", "polite"]}}
    tuned = wk.tune(tickets, "mock", fields=fields, **ONE_PROMPT)
    assert tuned.recommendation.error == "all_fields"
    assert tuned.recommendation.auto_rate > 0.9
    assert tuned.table["chosen"].sum() == 3
    assert "priority: words + mock" in set(tuned.table["candidate"])

    tuned.save(tmp_path / "t.zip")
    flow = wk.recipes.triage(tickets["label"], fields=fields).with_policy(tmp_path / "t.zip")
    model = wk.model(f"tuned:{tmp_path / 't.zip'}")
    run = flow.run({"text": "urgent parcel courier thanks please"}, model)
    said = [run.state[key] for key in ("label", "priority", "tags")]
    assert (run.status, said) == ("completed", ["shipping", "P1", ["open", "polite"]])
    assert len(run.state["alternatives"]) == 3
    estimate = wk.estimate_tuning(tickets, "mock", fields=fields, **ONE_PROMPT)
    assert estimate.calls.low <= tuned.requests_sent <= estimate.calls.high


def test_a_baseline_that_would_learn_from_the_certifying_tickets_is_refused(make_desk):
    with pytest.raises(wk.InputError, match="would learn from the tickets that certify"):
        wk.tune(make_desk(140), wk.model("mock", fallback="baseline"))
    assert len(wk.tune(make_desk(140), "baseline").table) == 2


def test_another_question_that_shares_a_label_goes_to_the_language_model(make_desk):
    flow = wk.Workflow("two", {"threshold": 0.5})

    @flow.node()
    def classify(ctx):
        ctx.state["kind"] = ctx.classify(ctx.state["text"], ["bug", "feature"]).label
        guess = ctx.classify(ctx.state["text"], ["billing", "bug", "login", "shipping"])
        ctx.state.update(label=guess.label, confidence=guess.confidence)
        ctx.passes(guess.confidence) or ctx.ask_human("Which?")

    llm = wk.FunctionLLM(lambda request: "feature" if "feature" in str(request.schema) else "bug")
    tuned = wk.tune(make_desk(200, vague=0), llm, flow=flow, **ONE_PROMPT)
    state = tuned.workflow.run({"text": "parcel courier"}, tuned.model).state
    assert (state["kind"], state["label"]) == ("feature", "shipping")


def test_labels_are_matched_whatever_their_case(make_desk):
    tuned = wk.tune(make_desk(200, vague=0), labels=["Bug", "login"])
    assert tuned.workflow.labels == ("billing", "bug", "login", "shipping")
    flow = wk.recipes.triage(["Billing", "Bug", "Login", "Shipping"])
    assert flow.run({"text": "crash glitch"}, tuned.model).state["label"] == "Bug"
