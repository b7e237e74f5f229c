"""The inbox's widgets, clicked from Python. test_inbox_in_lab.py clicks them in a browser."""

from types import SimpleNamespace

import pytest

import wfkit as wk


def widgets_in(box):
    return [box, *(inner for child in getattr(box, "children", ()) for inner in widgets_in(child))]


def all_named(box, description):
    return [w for w in widgets_in(box) if getattr(w, "description", "") == description]


def text_of(box):
    return " ".join(str(getattr(w, "value", "")) for w in widgets_in(box))


@pytest.fixture
def desk(tmp_path):
    paid, flow, store = [], wk.Workflow("desk"), tmp_path / "runs.db"

    @wk.tool(risky=True)
    def pay(amount: float, parts: list[float]):
        paid.append(amount)

    @flow.node()
    def refund(ctx):
        ctx.call(pay, amount=30, parts=[10, 20])
        if ctx.state.get("writes"):
            ctx.state["reply"] = ctx.llm("Write to the customer.").text

    def start(count=1, llm=None, **state):
        for number in range(count):
            flow.run(state, llm, store=store, run_id=f"r{number}")

    return SimpleNamespace(
        paid=paid,
        start=start,
        run=lambda: wk.Runs(store)["r0"],
        inbox=lambda **options: wk.Runs(store).inbox(flow, **options),
    )


def test_an_answered_card_stays_with_its_outcome_until_a_refresh(desk):
    desk.start(2)
    inbox = desk.inbox()
    before, approve = inbox.children, all_named(inbox, "Approve")[0]
    approve.click()
    approve.click()
    assert (inbox.children, desk.paid) == (before, [30])
    assert "Run r0 completed" in text_of(before[1])
    all_named(inbox, "Refresh")[0].click()
    assert inbox.children == (before[0], before[2])


def test_the_whole_state_is_shown_with_the_text_first(desk):
    desk.start(**{f"key{n}": f"value{n}" for n in range(30)}, text="x" * 30_000 + "the end")
    shown = text_of(desk.inbox())
    assert shown.index("the end") < shown.index("value0") < shown.index("value29")


def test_a_long_list_says_what_it_leaves_out_and_can_show_it(desk):
    desk.start(14)
    inbox = desk.inbox()
    assert "4 more questions not shown" in text_of(inbox)
    assert "14 open questions</b>, showing 10" in inbox._repr_mimebundle_()["text/html"]
    all_named(inbox, "Show more")[0].click()
    assert (len(all_named(inbox, "Approve")), "not shown" in text_of(inbox)) == (14, False)


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        *(("amount", typed) for typed in ("true", "false", "NaN", "1e999", '"inf"')),
        ("parts", "[10, 20, true]"),
    ],
)
def test_only_a_number_is_an_amount(desk, name, typed):
    desk.start()
    inbox = desk.inbox()
    all_named(inbox, name)[0].value = typed
    all_named(inbox, "Approve")[0].click()
    assert (desk.paid, desk.run().status) == ([], "waiting")
    assert "must be a number" in text_of(inbox)


def test_without_the_runs_model_no_answer_is_taken(desk):
    llm = wk.FunctionLLM(lambda _: "Paid.")
    desk.start(llm=llm, writes=True)
    all_named(inbox := desk.inbox(), "Approve")[0].click()
    assert (desk.paid, desk.run().status) == ([], "waiting")
    assert "inbox(flow, llm=...)" in text_of(inbox)
    all_named(desk.inbox(llm=llm), "Approve")[0].click()
    assert (desk.paid, desk.run().state["reply"]) == ([30], "Paid.")


def test_a_run_that_stops_after_its_answer_says_how_to_go_on(desk):
    desk.start(llm=wk.FunctionLLM(str), writes=True)
    all_named(inbox := desk.inbox(llm={}), "Approve")[0].click()
    assert (desk.paid, "flow.resume(" in text_of(inbox)) == ([30], True)


def test_a_second_reviewer_is_told_the_first_answer(desk):
    desk.start()
    first, second = desk.inbox(), desk.inbox()
    widgets_in(first)[-1].value = "fraud"
    all_named(first, "Reject")[0].click()
    all_named(second, "Approve")[0].click()
    assert (desk.paid, all_named(second, "Approve")) == ([], [])
    assert "fraud" in text_of(second)
    assert "You answered" not in text_of(second)
