import json
import math
from itertools import pairwise

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import wfkit as wk

# Each label, with as much of it as rules out the others.
DECIDING = {"bug": "bu", "billing": "bi", "card fee": "card f", "card lost": "card l", "0": "0",
            "退款申请": "退款", "退货": "退货", 'a"b': "a"}  # fmt: skip
SHOWN = [*range(33, 127), *range(161, 173), *range(174, 256)]
HIDDEN = [byte for byte in range(256) if byte not in SHOWN]


def with_bytes(piece):
    return {"token": piece.decode(errors="replace"), "bytes": list(piece)}


def byte_level(piece):
    return {"token": "".join(chr(b if b in SHOWN else 256 + HIDDEN.index(b)) for b in piece)}


def sentence_piece(piece):
    try:
        return {"token": piece.decode().replace(" ", "\u2581")}
    except UnicodeDecodeError:
        return {"token": "bytes:" + "".join(f"\\x{byte:02x}" for byte in piece)}


def lossy(piece):
    return {"token": piece.decode(errors="replace")}


def confidence(llm, labels=tuple(DECIDING)):
    flow = wk.Workflow("w")
    flow.node(name="n")(lambda ctx: ctx.state.update(guess=ctx.classify("Hello", labels)))
    return flow.run(llm=llm).state["guess"].confidence


@pytest.mark.parametrize("spell", [with_bytes, byte_level, sentence_piece, lossy])
def test_confidence_is_that_of_the_answers_own_tokens_however_they_are_split(server, spell):
    llm = server.model(confidence="logprobs", cache=False)

    @settings(max_examples=60, suppress_health_check=list(HealthCheck))
    @given(
        label=st.sampled_from(list(DECIDING)),
        before=st.sampled_from(["", "```json\n", "<think>DRAFT</think>", "DRAFT<|end|><|final|>"]),
        fields=st.permutations(["label", "confidence", "reason"]),
        alone=st.booleans(),
        escaped=st.booleans(),
        rng=st.randoms(use_true_random=True),
    )
    def check(label, before, fields, alone, escaped, rng):
        draft = json.dumps({"label": label}, ensure_ascii=escaped)
        values = {"label": label, "confidence": 0.9, "reason": f"label: {label}, so {draft}"}
        answer = {name: values[name] for name in (["label"] if alone else fields)}
        text = json.dumps(answer, ensure_ascii=escaped)
        before = before.replace("DRAFT", draft)
        whole = f"{before}{text}<|im_end|>".encode()
        start = len(f"{before}{text[: text.index(draft[1:-1])]}".encode()) + len('"label": "')
        stop = start + len(json.dumps(DECIDING[label], ensure_ascii=escaped)[1:-1].encode())
        cuts = [0, *(n for n in range(1, len(whole)) if rng.random() < 0.4), len(whole)]
        spans = {span: -rng.random() for span in pairwise(cuts)}
        tokens = [spell(whole[a:b]) | {"logprob": value} for (a, b), value in spans.items()]
        server.answer = lambda _: server.completion(text, logprobs={"content": tokens})
        own = math.exp(sum(value for (a, b), value in spans.items() if a < stop and b > start))
        found = confidence(llm)
        is_lost = spell is lossy and not text.isascii() and found is None
        assert is_lost or found == pytest.approx(own)

    check()


@pytest.mark.parametrize(
    ("text", "tokens", "expected"),
    [
        ('{"label": "CARD LOST"}', ['{"label": "', "CARD", " LOST", '"}'], 0.25),
        ("{label: 'bug',}", ["{label: '", "bug", "',}"], 0.5),
        ('{"label": 0}', ['{"label":', " 0", "}"], 0.5),
        ("bug", ["A bug?", "</think>", "bug", "</s>"], 0.5),
        ("退货", ["退货", "</think>", "\ufffd", "货"], None),
        ('{"label": "bug"}', ['{"label": "bug"}', " is my draft"], None),
        ('{"label": "bug"} {"label": "bug"}', ['{"label": "bug"} {"label": "bug"}'], None),
    ],
)
def test_a_label_in_another_form_has_its_own_confidence_or_none(text, tokens, expected):
    reply = wk.Reply(text, logprobs=tuple((token, math.log(0.5)) for token in tokens))
    assert confidence(wk.ScriptedLLM([reply])) == pytest.approx(expected)


def test_a_token_that_ends_inside_the_label_counts_in_the_cache_and_a_stored_run(server, tmp_path):
    text = '{"label": "退款"}'
    tokens = [with_bytes(p) | {"logprob": -1} for p in (text.encode()[:12], text.encode()[12:])]
    server.answer = lambda _: server.completion(text, logprobs={"content": tokens})
    flow, store = wk.Workflow("w"), tmp_path / "runs.db"
    flow.node(name="n")(lambda ctx: ctx.state.update(guess=ctx.classify("钱", ["退款", "账号"])))
    llm = server.model(confidence="logprobs")
    runs = [flow.run(llm=llm, store=store, run_id="r"), flow.run(llm=llm), flow.replay("r", store)]
    assert [run.state["guess"].confidence for run in runs] == [math.exp(-2)] * 3


def test_any_call_gives_logprobs_if_the_model_was_built_for_them(server):
    logprobs = {"content": [{"token": "Yes", "logprob": -0.5}]}
    server.answer = lambda _: server.completion("Yes", logprobs=logprobs)
    flow = wk.Workflow("w")
    flow.node(name="n")(lambda ctx: ctx.state.update(logprobs=ctx.llm("Is it?").logprobs))
    assert flow.run(llm=server.model()).state["logprobs"] is None
    for _ in range(2):
        run = flow.run(llm=server.model(confidence="logprobs"))
        assert run.state["logprobs"] == (("Yes", -0.5),)
    assert [body.get("logprobs") for body in server.requests] == [None, True]
