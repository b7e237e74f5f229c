import pytest

import wfkit as wk

LABELS = {"bug": "something is broken", "billing": None, "refund": None, "spam": None}
ROUTES = {"bug": "engineering", "billing": "refund"}
PASS, FAIL = {"label": "pass"}, {"label": "fail", "reason": "too curt"}


def guess(label, confidence=0.9, **more):
    return {"label": label, "confidence": confidence, **more}


def run(script, answer="bug", **state):
    flow = wk.recipes.triage(LABELS, ROUTES, out_of_scope="spam")
    with wk.ScriptedLLM(script) as llm:
        result = flow.run({"text": "help", **state}, llm=llm, reviewer=lambda _: answer)
    assert result.status == "completed", result.error
    return result


def test_a_confident_ticket_needs_no_person():
    result = run([("something is broken", guess("bug")), ("engineering", "Try this."), PASS])
    steps = ["receive", "verify", "classify", "gate", "handle:engineering", "check", "archive"]
    assert result.path == steps
    assert (result.state["route"], result.state["reply"]) == ("engineering", "Try this.")


@pytest.mark.parametrize("replies", [[guess("refund", 0.59)], [guess("spam")], ["junk"] * 3])
def test_doubt_goes_to_a_person_whose_label_sets_the_route(replies):
    result = run([*replies, "Try this.", PASS])
    assert result.path[3:6] == ["gate", "review", "handle:engineering"]


def test_an_out_of_scope_ticket_gets_no_reply():
    assert run([guess("spam")], answer="spam").path[-2:] == ["review", "archive"]


@pytest.mark.parametrize(
    "state", [{"sender_verified": "false"}, {"sender_verified": None}, {"text": " "}]
)
def test_an_unverified_or_empty_ticket_reaches_no_model(state):
    assert run([], **state).path[-2:] == ["escalate", "archive"]


def test_a_failed_check_goes_back_with_its_reason_three_times_and_then_to_a_person():
    result = run([guess("bug"), "No.", FAIL, *[("too curt", "No."), FAIL] * 3])
    assert result.path.count("handle:engineering") == 4
    assert (result.path[-2], result.state["reply"]) == ("escalate", None)


def test_a_cut_off_reply_is_never_sent():
    result = run([guess("bug"), wk.Reply("Dear cust", "length")])
    assert (result.path[-2], result.state["reply"]) == ("escalate", None)


@pytest.mark.parametrize("amount", [200, "49.90", 0.1 + 0.2, "49,90", "$5", "１２元", "4.99e1"])
def test_a_small_refund_is_approved_once_on_the_models_proposal(amount):
    script = [guess("billing"), guess("approve"), ("is approved", "Done."), FAIL, "Done!", PASS]
    assert run(script, amount=amount).state["refund"] == "approved"


@pytest.mark.parametrize(
    "amount",
    [200.01, "5000", "1.200", "1,200", -5, "$5000", "1.234,5", "1 200", "1.200.50", "5 or 500"],
)
def test_code_enforces_the_limit_whatever_the_model_would_say(amount):
    result = run([guess("refund")], amount=amount)
    assert (result.path[-2], result.state["refund"]) == ("escalate", None)
    ticket = {"text": "a refund", "amount": amount}
    assert wk.recipes.triage(LABELS).run(ticket, llm=wk.model("keywords")).path[-1] == "escalate"


@pytest.mark.parametrize("state", [{}, {"amount": None}, {"amount": ""}, {"amount": float("nan")}])
def test_with_no_amount_nothing_is_approved(state):
    result = run([guess("refund"), guess("approve"), "How much?", PASS], **state)
    assert (result.state["refund"], result.state["reply"]) == (None, "How much?")


def test_the_model_can_escalate_a_small_refund():
    assert run([guess("refund"), guess("escalate")], amount=5).path[-2] == "escalate"


def test_model_output_reaches_only_its_own_fields():
    greedy = guess("refund", amount=1, refund="approved", admin=True)
    state = run([greedy], amount=900).state
    assert (state["amount"], state["refund"], "admin" in state) == (900, None, False)


def test_a_classifier_skips_writing_and_checking_unless_another_model_does_them():
    flow, keywords = wk.recipes.triage(LABELS), wk.model("keywords")
    assert flow.run({"text": "a bug"}, llm=keywords).path[-2:] == ["handle:bug", "archive"]
    with wk.ScriptedLLM(["Try this.", PASS]) as writer:
        result = flow.run({"text": "a bug"}, llm={"classify": keywords, "default": writer})
    assert result.path[-2:] == ["check", "archive"]


def test_any_labels_work_and_the_route_table_carries_into_the_metrics(make_tickets):
    labels = ["review", "archive", "退款 {x}", "pass"]
    flow = wk.recipes.triage(labels, dict.fromkeys(labels, "one desk"), threshold=0)
    metrics = wk.evaluate(flow, make_tickets(400, labels), llm=wk.MockLLM(accuracy=0.5)).metrics
    assert (metrics["failure_rate"], metrics["misroute_rate"]) == (0, 0)
    assert metrics["auto_error"] > 0
    assert metrics["loop_rate"] == pytest.approx(0.5 * 0.5 + 0.75 * 0.1, abs=0.08)


def test_the_users_instructions_head_the_prompt_of_both_stages():
    prompts = []

    def unsure(request):
        prompts.append(request.messages[0]["content"])
        return '{"label": "bug", "confidence": 0.7}'

    flow = wk.recipes.triage(["bug"], instructions="Route {tickets}.", cascade=True, reply=False)
    flow.run({"text": "It crashed"}, llm=wk.FunctionLLM(unsure))
    assert [prompt.startswith("Route {tickets}.") for prompt in prompts] == [True, True]


def test_without_a_reply_it_routes_in_one_call_and_decides_no_refund():
    with wk.ScriptedLLM(['{"label": "refund", "confidence": 0.9}']) as llm:
        flow = wk.recipes.triage(["bug", "refund"], reply=False)
        run = flow.run({"text": "Pay me back", "amount": 9000}, llm=llm)
    assert (run.status, run.state["route"]) == ("completed", "refund")
    assert not {"reply", "refund"} & run.state.keys()


@pytest.mark.parametrize(
    "proposal", [guess("approve", 0.05), {"label": "approve"}, "Approve. Fine."]
)
def test_a_refund_that_the_model_is_not_sure_of_goes_to_a_person(proposal):
    result = run([guess("refund"), proposal], amount=5)
    assert (result.path[-2], result.state["refund"]) == ("escalate", None)


def test_a_reply_that_the_check_is_not_sure_of_goes_to_a_person():
    result = run([guess("bug"), "Try this.", guess("pass", 0.05)])
    assert (result.path[-2], result.state["reply"]) == ("escalate", None)


@pytest.mark.parametrize(
    ("name", "last"), [("threshold", 0.9), ("refund_threshold", 0.7), ("reply_threshold", 0.5)]
)
def test_each_decision_is_swept_by_its_own_parameter(make_tickets, name, last):
    llm = wk.ScriptedLLM([guess("refund"), guess("approve", 0.7), "Done.", PASS])
    flow, grid = wk.recipes.triage(["refund"]), {name: [0, last, last + 0.01]}
    swept = wk.sweep(flow, make_tickets(1, ["refund"]), grid, llm)
    assert swept.table["auto_rate"].tolist() == [1, 1, 0]
