import re

import pytest

import wfkit as wk
from wfkit.agents import Placeholders

TWO = "Write to ann@a.example, not to bob@b.example."


@pytest.fixture
def sent():
    return []


@pytest.fixture
def mail(sent):
    @wk.tool(effects=True)
    def mail(to: str, body: str = ""):
        sent.append((to, body))
        return f"Sent to {to}."

    return mail


def test_a_tool_gets_the_real_values_and_the_model_never_does(work, act, mail, sent):
    task = "请发给ａｎｎ＠a.example，电话 138 0013 8000，卡号 4111 1111 1111 1111"
    replies = [act("mail", to="[EMAIL]", body="Call [PHONE] about [CARD]."), "Sent to [EMAIL]."]
    done = work(wk.Agent("a", "", [mail], mask=True), replies, task)
    assert sent == [("ann@a.example", "Call 138 0013 8000 about [CARD].")]
    assert not re.search("example|8000|4111|EMAIL_", f"{done.prompts} {done.answer.messages}")


def test_a_value_from_a_tools_result_reaches_a_delegates_tool(work, act, mail, sent):
    profile = wk.tool(name="profile")(lambda: {"email": "ann@a.example"})
    boss = wk.Agent("boss", "", [profile, wk.Agent("clerk", "", [mail])], mask="numbered")
    replies = [act("profile"), act("clerk", task="Mail [EMAIL_1]."), act("mail", to="[EMAIL_1]")]
    done = work(boss, [*replies, "Sent.", "Sent."])
    assert sent == [("ann@a.example", "")] and "example" not in str(done.prompts)


def test_a_placeholder_that_fits_two_values_is_refused_with_a_way_on(work, act, mail, sent):
    replies = [act("mail", to="[EMAIL]"), ("not to [EMAIL_2]", act("mail", to="[EMAIL_1]")), "Ok."]
    done = work(wk.Agent("a", "", [mail], mask=True), replies, TWO)
    assert done.prompts[0][1]["content"] == "Write to [EMAIL], not to [EMAIL]."
    assert (done.outcomes, sent) == (["bad arguments", "ok"], [("ann@a.example", "")])
    assert "example" not in str(done.prompts)


@pytest.mark.parametrize(("mask", "old"), [(True, "[EMAIL]"), ("numbered", "[EMAIL_1]")])
def test_a_placeholder_from_elsewhere_is_not_taken_for_a_new_value(
    work, act, mail, sent, mask, old
):
    history = [{"role": "user", "content": f"I am {old}."}]
    agent = wk.Agent("a", "", [mail], mask=mask)
    done = work(agent, [act("mail", to=old), "No."], "Not bob@b.example: me.", history=history)
    assert (done.outcomes, sent) == (["bad arguments"], [])


def test_placeholders_kept_in_the_state_serve_a_later_turn(work, act, mail, sent):
    agent, flow = wk.Agent("a", "", [mail]), wk.Workflow("turns")

    @flow.node()
    def turn(ctx):
        kept = Placeholders(ctx.state.setdefault("kept", {}))
        history = ctx.state.get("history", ())
        answer = agent.run(ctx, ctx.state["text"], history=history, placeholders=kept)
        ctx.state["history"] = answer.messages

    llm = wk.ScriptedLLM(["Later.", ("and [EMAIL_3]", act("mail", to="[EMAIL_2]")), "Sent."])
    first = flow.run({"text": TWO}, llm=llm)
    flow.run({**first.state, "text": "Now the second, and cy@c.example later."}, llm=llm)
    assert sent == [("bob@b.example", "")]


def test_a_search_gets_no_personal_data_inside_its_words(work, act):
    asked = []
    search = wk.tool(name="search")(lambda words: asked.append(words))
    agent = wk.Agent("a", "", [search], mask="numbered")
    work(agent, [act("search", words="bounce [EMAIL_1]"), "Hm."], TWO)
    assert asked == ["bounce [EMAIL]"]


def test_a_run_that_waited_on_a_call_with_a_placeholder_goes_on(act, sent, tmp_path):
    note = wk.tool(name="note", risky=True)(lambda text: sent.append(text))
    llm, store = wk.ScriptedLLM([act("note", text="Ask [EMAIL]."), "Noted."]), tmp_path / "runs.db"

    def flow(task, mask):
        agent, flow = wk.Agent("a", "", [note], mask=mask, deadline=None), wk.Workflow("notes")
        flow.node(name="serve")(lambda ctx: ctx.state.update(text=agent.run(ctx, task).text))
        return flow

    # This sends and stores what a version did that restored nothing.
    run = flow("Ask [EMAIL].", False).run(llm=llm, store=store)
    run = flow("Ask ann@a.example.", True).resume(run.id, store, "approve", llm)
    assert (run.status, sent) == ("completed", ["Ask [EMAIL]."])
