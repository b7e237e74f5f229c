import pytest

import wfkit as wk
from wfkit.agents import Subtask, Team, blocked

HOLD = {"tool": "reserve", "arguments": {"item": "lamp"}}
PAY = {"tool": "refund", "arguments": {"user": "ada", "amount": 5}}
FAIL = {"tool": "reserve", "arguments": {"item": "sofa"}}
LOOK = {"tool": "stock", "arguments": {"item": "lamp"}}
MISS = {"tool": "stock", "arguments": {"item": "sofa"}}
MAIL = {"tool": "mail", "arguments": {}}
UNDONE = ["reserve lamp", "release lamp"]


@wk.tool(effects=True)
def mail():
    """It has no undo."""


@pytest.mark.parametrize(
    ("stopped", "options", "replies"),
    [
        ("rounds", {"max_rounds": 1}, []),
        ("loop", {}, [HOLD] * 3),
        ("rules", {"rules": [blocked("sorry")]}, ["Sorry."] * 3),
        ("refusal", {}, [wk.Reply("No.", "refusal")]),
    ],
)
def test_an_agent_with_no_answer_undoes_its_side_effects(work, shop, stopped, options, replies):
    done = work(wk.Agent("clerk", "", [shop.reserve], **options), [HOLD, *replies])
    assert (done.run.status, done.answer.stopped, shop.log) == ("completed", stopped, UNDONE)
    assert done.outcomes[0] == "undone"


def test_a_later_failure_undoes_the_rest_of_the_node_and_nothing_twice(shop):
    def serve(ctx):
        ctx.call(shop.reserve, item="desk")
        wk.Agent("clerk", "", [shop.reserve], max_rounds=1).run(ctx, "Hi")
        assert shop.log == ["reserve desk", *UNDONE]
        raise ValueError("Later.")

    run = wk.Workflow("shop").chain(serve).run(llm=wk.ScriptedLLM([HOLD]))
    assert "Later." in run.error and shop.log == ["reserve desk", *UNDONE, "release desk"]


@pytest.mark.parametrize(
    "replies",
    [[FAIL], [MISS], [FAIL, LOOK], [HOLD, HOLD], [{"tool": "pay", "arguments": {}}]],
    ids=["side effect", "look-up", "then a look-up", "loop", "unknown tool"],
)
@pytest.mark.parametrize("verdict", ["approve", "reject: it is no use now"])
def test_a_person_decides_after_what_may_be_an_apology(shop, tmp_path, replies, verdict):
    flow = wk.Workflow("shop").chain(wk.Agent("clerk", "", [shop.reserve, shop.stock]))
    llm = wk.ScriptedLLM([HOLD, *replies, "Sorry."])
    run = flow.run({"text": "Hi"}, llm=llm, store=tmp_path / "runs.db")
    assert "- reserve(item='lamp')\n\nIt answers: Sorry." in run.questions[0].text
    run = flow.resume(run, answer=verdict)
    ended = run.status, run.state.get("answer"), shop.log.count("release lamp")
    assert ended == (("completed", "Sorry.", 0) if verdict == "approve" else ("failed", None, 1))
    assert flow.replay(run).status == run.status


def test_a_rejected_call_leaves_no_stock_reserved(work, shop):
    agent = wk.Agent("clerk", "", [shop.reserve, shop.refund])
    done = work(agent, [HOLD, PAY, "Sorry."], reviewer=lambda question: "reject")
    assert (done.answer.stopped, done.answer.value, shop.log) == ("unfinished", None, UNDONE)


@pytest.mark.parametrize("replies", [[FAIL, HOLD], [HOLD, MISS, LOOK], [MAIL, FAIL, HOLD]])
def test_nobody_is_asked_about_a_failure_that_was_mended(work, shop, replies):
    done = work(wk.Agent("clerk", "", [shop.reserve, shop.stock, mail]), [*replies, "Held."])
    assert done.answer.text == "Held." and "release lamp" not in shop.log


def test_a_person_is_told_once_of_what_has_no_undo(work, shop):
    clerk, asked = wk.Agent("clerk", "", [shop.reserve, mail], max_rounds=2), []
    team = Team([clerk], plan=[Subtask("a", "clerk", "Hold it.")])
    work(team, [HOLD, MAIL], reviewer=lambda question: asked.append(question.text))
    assert len(asked) == 1 and asked[0].endswith(":\n- mail(), which has no undo")
    assert shop.log == UNDONE


def test_a_delegate_that_gives_up_is_undone_although_its_caller_answers(work, shop):
    store = wk.Agent("store", "", [shop.reserve], max_rounds=1)
    ask = {"tool": "store", "arguments": {"task": "Hold a lamp."}}
    done = work(wk.Agent("desk", "", [store]), [ask, HOLD, "Sorry."])
    assert (done.answer.text, shop.log) == ("Sorry.", UNDONE)


@pytest.mark.parametrize(("keep", "log"), [(False, UNDONE), (True, UNDONE[:1])])
def test_a_team_with_no_result_undoes_its_finished_subtasks(work, shop, keep, log):
    plan = [Subtask("a", "clerk", "Hold it."), Subtask("b", "clerk", "Pack it.", after="a")]
    team = Team([wk.Agent("clerk", "", [shop.reserve])], plan=plan, keep_effects=keep)
    done = work(team, [HOLD, "Held.", wk.Reply("No.", "refusal")])
    assert (bool(done.answer), done.run.status, shop.log) == (False, "completed", log)


def test_a_run_that_went_on_with_its_effects_resumes_as_it_began(shop, tmp_path):
    def flow(keep):
        def serve(ctx):
            wk.Agent("clerk", "", [shop.reserve], max_rounds=1, keep_effects=keep).run(ctx, "Hi")
            ctx.ask_human("Please finish the order.")

        return wk.Workflow("shop").chain(serve)

    run = flow(keep=True).run(llm=wk.ScriptedLLM([HOLD]), store=tmp_path / "runs.db")
    run = flow(keep=False).resume(run, answer="Done.")
    assert (run.status, flow(keep=False).replay(run).status) == ("completed", "completed")
    assert shop.log == ["reserve lamp"]
