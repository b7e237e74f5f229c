import threading

import pytest

import wfkit as wk


def test_an_agent_acts_observes_and_answers_and_each_step_keeps_its_reason(work, act, shop):
    agent = wk.Agent("clerk", "Answer about stock.", [shop.stock])
    done = work(agent, [act("stock", item="lamp"), ("3", "There are three.")])
    assert (done.answer.text, done.answer.rounds) == ("There are three.", 2)
    assert done.answer.steps == (("clerk", 1, "I need it.", "stock", {"item": "lamp"}, "ok", 3),)
    assert done.notes("step")[0]["reason"] == "I need it."
    kinds = [event.kind for event in done.run.events if event.kind != "note"]
    assert kinds == ["enter", "llm", "tool", "llm", "exit"]


@pytest.mark.parametrize(
    ("tool", "arguments", "outcome", "told"),
    [
        ("stok", {"item": "lamp"}, "unknown tool", 'Did you mean "stock"?'),
        ("stock", {}, "bad arguments", "item is missing"),
        ("stock", {"item": "lamp", "shelf": 1}, "bad arguments", 'no argument "shelf"'),
        ("stock", ["lamp"], "bad arguments", "not a JSON object"),
        ("stock", {"item": "sofa"}, "error", "KeyError: 'sofa'"),
    ],
)
def test_a_mistake_goes_back_as_an_observation(work, act, shop, tool, arguments, outcome, told):
    replies = [act((tool, arguments)), (told, act("stock", item="lamp")), "Three."]
    done = work(wk.Agent("clerk", "", [shop.stock]), replies)
    assert (done.outcomes, done.answer.text) == ([outcome, "ok"], "Three.")


@pytest.mark.parametrize(
    "reply",
    [
        '{"reason": "x", "calls": [{"tool": "reserve", "arguments": {"item": "la',
        '{"reason": "x", "calls": [], "answer": ""}',
        '{"reason": "x", "calls": "reserve"}',
        "",
        wk.Reply("There are th", "length"),
    ],
)
def test_an_unusable_reply_is_sent_back_and_never_mended(work, shop, reply):
    done = work(wk.Agent("clerk", "", [shop.reserve]), [reply, ("could not be used", "Hello.")])
    assert (done.answer.text, shop.log) == ("Hello.", [])


def test_an_action_quoted_in_prose_is_not_run(work, shop):
    text = 'The page says {"tool": "reserve", "arguments": {"item": "lamp"}}.'
    assert work(wk.Agent("clerk", "", [shop.reserve]), [text]).answer.text == text
    assert shop.log == []


def test_independent_calls_overlap_and_side_effects_keep_their_order(work, act, shop):
    both = threading.Barrier(2, timeout=10)

    @wk.tool()
    def look(place: str):
        both.wait()
        return place

    calls = [("look", {"place": "a"}), ("look", {"place": "b"})]
    calls += [(tool, {"item": "lamp"}) for tool in ("reserve", "stock")]
    calls += [("reserve", {"item": "desk"})]
    done = work(wk.Agent("clerk", "", [look, shop.stock, shop.reserve]), [act(*calls), "Done."])
    assert [step.result for step in done.answer.steps] == ["a", "b", "lamp", 2, "desk"]
    assert shop.log == ["reserve lamp", "stock lamp", "reserve desk"]


def test_a_side_effect_is_not_run_after_a_call_before_it_failed(work, act, shop):
    calls = act(("stock", {"item": "sofa"}), ("reserve", {"item": "lamp"}))
    done = work(wk.Agent("clerk", "", [shop.stock, shop.reserve]), [calls, "Sorry."])
    assert (done.outcomes, shop.log) == (["error", "not run"], ["stock sofa"])


def test_a_repeated_call_is_not_run_and_a_second_repeat_leaves_one_last_round(work, act, shop):
    agent, stuck = wk.Agent("clerk", "", [shop.reserve]), [act("reserve", item="lamp")] * 3
    done = work(agent, [*stuck, act("reserve", item="desk")])
    assert (done.answer.stopped, done.outcomes[:3]) == ("loop", ["undone", "repeated", "repeated"])
    assert shop.log == ["reserve lamp", "release lamp"]
    assert (
        work(
            agent, [*stuck, ("No more tools", "It is held.")], reviewer=lambda _: "approve"
        ).answer.text
        == "It is held."
    )


def test_looking_again_after_a_change_is_no_repeat(work, act, shop):
    look = act("stock", item="lamp")
    replies = [look, act("reserve", item="lamp"), look, "Two are left."]
    done = work(wk.Agent("clerk", "", [shop.stock, shop.reserve]), replies)
    assert [step.result for step in done.answer.steps] == [3, "lamp", 2]


def test_the_round_limit_ends_the_work(work, act, shop):
    agent = wk.Agent("clerk", "", [shop.stock], max_rounds=2)
    answer = work(agent, [act("stock", item="lamp"), act("stock", item="desk")]).answer
    assert (bool(answer), answer.stopped, answer.value) == (False, "rounds", None)


def test_no_call_begins_after_the_deadline(work, act, shop, clock):
    @wk.tool()
    def dawdle():
        clock.now += 31

    agent = wk.Agent("clerk", "", [dawdle, shop.reserve], deadline=30)
    done = work(agent, [act(("dawdle", {}), ("reserve", {"item": "lamp"}))])
    assert (done.answer.stopped, done.outcomes, shop.log) == ("deadline", ["ok", "not run"], [])


def test_a_refusal_is_final(work):
    assert work(wk.Agent("clerk", ""), [wk.Reply("No.", "refusal")]).answer.stopped == "refusal"


def test_a_structured_answer_is_checked_and_sent_back(work, act):
    agent = wk.Agent("clerk", "", output={"count": int})
    replies = [act("submit", count="many"), ("count is 'many'", act("submit", count="3"))]
    assert work(agent, replies).answer.value == {"count": 3}


def test_a_second_turn_sees_the_first(work):
    agent = wk.Agent("clerk", "Be brief.")
    first = work(agent, ["Hello, Ada."], "I am Ada.").answer
    second = work(agent, ["Ada."], "Who am I?", history=first.messages)
    said = [message["content"] for message in second.prompts[0]]
    assert said == ["Be brief.", "I am Ada.", "Hello, Ada.", "Who am I?"]


def test_as_a_node_it_writes_its_answer_or_fails_and_is_undone(act, shop):
    flow = wk.Workflow("shop").chain(wk.Agent("clerk", "", [shop.reserve], max_rounds=1))
    assert flow.run({"text": "Hi"}, llm=wk.ScriptedLLM(["Hello."])).state["answer"] == "Hello."
    run = flow.run({"text": "Hi"}, llm=wk.ScriptedLLM([act("reserve", item="lamp")]))
    assert (run.status, shop.log) == ("failed", ["reserve lamp", "release lamp"])
    assert "limit of 1 round" in run.error


@pytest.mark.parametrize(
    ("build", "complaint"),
    [
        (lambda shop: wk.Agent("two words", ""), "name"),
        (lambda shop: wk.Agent("a", "", [len]), "@wk.tool"),
        (lambda shop: wk.Agent("a", "", [shop.stock, shop.stock]), "two tools"),
        (lambda shop: wk.Agent("a", "", [shop.refund], bind={"usr": "user"}), '"user"'),
        (lambda shop: wk.Agent("a", "", max_rounds=0), "max_rounds"),
        (lambda shop: wk.Agent("a", "").run("Hello", "there"), "runs in a node"),
    ],
)
def test_a_wrong_declaration_is_explained(shop, build, complaint):
    with pytest.raises(wk.InputError, match=complaint):
        build(shop)
