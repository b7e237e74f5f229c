import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

import wfkit as wk

LABELS = ["bug", "refund"]
TICKETS = pd.DataFrame(
    {"id": f"t{n}", "text": f"{LABELS[n % 2]} {n}", "label": LABELS[n % 2]} for n in range(20)
)
FLOW = wk.recipes.triage(LABELS, reply=False)
ROUTER = wk.classifier(lambda text: (text.split()[0], 0.7), "router", price_per_call=0.01)


def about_bugs(ticket, run, *, judge):
    return judge(f"{run.state['label']}: {ticket['text']}", "It is about a bug.")


def usual(work):
    return "pass" if work.startswith("bug") else "fail"


def models(answer=usual, **options):
    judge = wk.FunctionLLM(lambda r: answer(r.messages[-1]["content"]), 0.09, name="referee")
    return {"default": ROUTER, "judge": wk.model(judge, **options)}


def evaluate(llm, tickets=TICKETS, scorer=about_bugs, **options):
    return wk.evaluate(FLOW, tickets, llm, scorers={"bugs": scorer}, **options)


def test_a_judge_is_metered_but_is_no_cost_of_the_workflow():
    result = evaluate(models())
    assert result.tickets.bugs.tolist() == [True, False] * 10
    assert (result.requests_sent, result.spent) == (40, pytest.approx(2))
    assert (result.metrics["llm_cost"], result.metrics["llm_calls"]) == (pytest.approx(0.01), 1)
    assert "referee" not in repr(result).splitlines()[0]


def test_a_spent_budget_leaves_judged_tickets_and_the_cache_goes_on_from_there(tmp_path):
    first = evaluate(models(cache=tmp_path), budget=1)
    assert (first.partial, first.metrics["n"], first.spent) == (True, 10, pytest.approx(1))
    assert first.tickets.bugs.notna().all()
    assert evaluate(models(cache=tmp_path)).requests_sent == 20 + 10


def test_a_sweep_asks_once_about_runs_that_the_judge_cannot_tell_apart():
    swept = wk.sweep(FLOW, TICKETS, llm=models(), scorers={"bugs": about_bugs})
    assert set(swept.table.auto_rate) == {0, 1}
    assert (set(swept.table.bugs), swept.requests_sent) == ({0.5}, 40)


def test_a_judge_may_give_grades():
    def grade(ticket, run, *, judge):
        return int(judge(ticket["text"], "Grade its urgency.", labels=["1", "2", "3"]))

    assert evaluate(models(lambda work: "3"), scorer=grade).metrics["bugs"] == 3


def test_no_verdict_is_no_score_and_is_noted_in_a_saved_result_too(tmp_path):
    def answer(work):
        if work.endswith(" 0"):
            raise wk.ModelError("Too long.")
        return "Hard to say." if work.endswith(" 1") else usual(work)

    evaluate(models(answer)).save(tmp_path / "result.jsonl")
    result = wk.load_result(tmp_path / "result.jsonl")
    assert result.tickets.bugs.isna().tolist() == [True] * 2 + [False] * 18
    assert any("no verdict for 2 of the tickets" in note for note in result.notes)


def test_a_dead_judge_stops_the_evaluation():
    def answer(work):
        raise wk.ModelUnavailable("Wrong key.")

    with pytest.raises(wk.ModelUnavailable, match="Wrong key"):
        evaluate(models(answer))


def test_the_default_model_judges_unless_it_only_classifies():
    assert evaluate(wk.FunctionLLM(lambda request: "pass")).metrics["bugs"] == 1
    with pytest.raises(wk.InputError, match="no language model to judge with"):
        evaluate(ROUTER)


def test_rescoring_keeps_verdicts_and_asks_for_no_new_ones():
    result = evaluate(models())
    relabelled = result.rescore(labels={"t0": "refund"})
    assert relabelled.metrics["bugs"] == 0.5
    assert any("saw the old labels" in note for note in relabelled.notes)
    with pytest.raises(wk.InputError, match="rescoring calls no model"):
        result.rescore(scorers={"again": about_bugs})


def test_a_recording_replays_the_judge(tmp_path):
    evaluate(models()).save_recording(tmp_path / "replies.jsonl")
    replay = wk.model(f"replay:{tmp_path / 'replies.jsonl'}")
    assert evaluate({"default": replay, "judge": replay}).metrics["bugs"] == 0.5


def test_agreement_with_people_has_kappa_intervals_and_disagreements():
    people = ["fail", "Yes", "no", None, *["pass", "fail"] * 4, *[True, 0.0] * 4]
    found = evaluate(models(), TICKETS.assign(people=people)).agreement("bugs", "people")
    assert (found.n, found.agreement) == (19, 16 / 19)
    expected = cohen_kappa_score([1, 0, 1, *[1, 0] * 8], [0, 1, 0, *[1, 0] * 8])
    assert found.kappa == pytest.approx(expected)
    assert 0.2 < found.intervals["kappa"][0] < found.kappa < found.intervals["kappa"][1] < 1
    assert found.disagreements.id.tolist() == ["t0", "t1", "t2"]
    assert 'Left out: 1 ticket with no verdict in "people"' in repr(found)


def test_perfect_agreement_on_few_tickets_keeps_its_doubt():
    result = evaluate(models(), TICKETS.assign(bugs=TICKETS.label == "bug"))
    found = result.agreement("bugs", "bugs")
    assert found.kappa == 1
    assert found.intervals["kappa"][0] < 0.8


def test_kappa_is_unknown_when_all_verdicts_are_the_same():
    result = evaluate(models(lambda work: "pass"), TICKETS.assign(people="yes"))
    assert result.agreement("bugs", "people").kappa is None


@pytest.mark.parametrize(
    ("scorer", "column", "message"),
    [
        ("bug", "people", 'Did you mean "bugs"'),
        ("bugs", "peple", 'Did you mean "people"'),
        ("bugs", "people", 'holds "maybe" for ticket t0'),
    ],
)
def test_a_wrong_scorer_column_or_verdict_is_explained(scorer, column, message):
    result = evaluate(models(), TICKETS[:2].assign(people="maybe"))
    with pytest.raises(wk.InputError, match=message):
        result.agreement(scorer, column)
