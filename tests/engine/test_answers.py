"""An answer counts once, for what the person saw."""

import pytest

import wfkit as wk


@pytest.fixture
def paid():
    return []


@pytest.fixture
def flow(steps, paid):
    pay = wk.tool(risky=True, name="pay")(lambda amount: paid.append(amount))
    return steps(lambda ctx: ctx.call(pay, amount=5), lambda ctx: ctx.call(pay, amount=5000))


@pytest.mark.parametrize("stored", [False, True])
def test_answering_one_run_twice_does_not_approve_the_next_call(flow, paid, store, stored):
    run = flow.run(store=store if stored else None)
    later = flow.resume(run, answer="approve")
    with pytest.raises(wk.InputError, match="already answered 'approve'"):
        flow.resume(run, answer="approve")
    assert paid == [5]
    assert flow.resume(later, answer="approve").status == "completed"


def test_a_run_that_showed_no_question_takes_no_answer(flow, paid):
    paused = flow.run(steps=0)
    flow.resume(paused)
    with pytest.raises(wk.InputError, match="showed no question"):
        flow.resume(paused, answer="approve")
    assert paid == []


@pytest.mark.parametrize("by_id", [False, True])
def test_the_first_answer_stands_and_the_second_person_is_told(flow, paid, store, by_id):
    asked = flow.run(store=store, run_id="r").questions[0].id
    runs, question = wk.Runs(store), asked if by_id else None
    runs.answer("r", "reject: fraud", question)
    with pytest.raises(wk.InputError, match="reject: fraud"):
        runs.answer("r", "approve", question)
    with pytest.raises(wk.InputError, match="reject: fraud"):
        flow.resume("r", store, "approve", question=question)
    assert (flow.resume("r", store).status, paid) == ("failed", [])
    with pytest.raises(wk.InputError, match="reject: fraud"):
        runs.answer("r", "approve", asked)


def test_a_saved_answer_outlasts_a_pause(flow, store):
    flow.run(store=store, run_id="r")
    wk.Runs(store).answer("r", "reject: fraud")
    assert flow.resume("r", store, steps=0).status == "paused"
    assert "fraud" in flow.resume("r", store).error
