import pickle
import subprocess
import sys

import pandas as pd
import pytest

import wfkit as wk
from wfkit.models.classifiers._embeddings import Embeddings

NAME = "Xenova/all-MiniLM-L6-v2"
LABELS = ["forgotten_password", "refund"]
TRAIN = pd.DataFrame(
    [
        ("I want my money back.", "Q1"),
        ("Please reverse this charge.", "Q1"),
        ("I cannot sign in.", "Q2"),
        ("My password no longer works.", "Q2"),
    ],
    columns=["text", "label"],
)


@pytest.fixture(scope="module")
def folder(downloaded):
    return downloaded(NAME, "onnx/model.onnx", "onnxruntime", "tokenizers")


@pytest.fixture(scope="module")
def named(folder):
    return wk.model(f"embed:{NAME}")


@pytest.fixture(scope="module")
def trained(folder):
    return wk.model(f"embed:{NAME}", train=TRAIN)


def test_names_or_descriptions_are_enough(named, classify):
    assert classify(named, "I cannot log in.", LABELS).label == "forgotten_password"
    described = {"Q1": "money back", "Q2": "trouble signing in"}
    assert classify(named, "I cannot log in.", described).label == "Q2"
    assert classify(named, "Repay what you charged me.", described).label == "Q1"


def test_examples_teach_a_label_and_one_without_any_keeps_its_description(trained, classify):
    labels = {"q1": None, "Q2": None, "Q3": "a parcel is late or lost in delivery"}
    texts = ["Repay what you charged me.", "I cannot log in.", "My package never arrived."]
    assert [classify(trained, text, labels).label for text in texts] == list(labels)


def test_confidence_rises_with_the_lead_over_the_second_label(named, classify):
    clear = classify(named, "Refund me.", LABELS)
    close = classify(named, "Refund me.", [*LABELS, "refunds"])
    assert 0 < close.confidence < clear.confidence <= 1
    assert classify(named, "Refund me.", ["refund"]).confidence == 1


def test_an_answer_does_not_depend_on_other_tickets_or_on_threads(folder):
    tickets = wk.load_tickets("bundled").head(24)
    flow = wk.recipes.triage(tickets["label"])

    def answers(rows, concurrency):
        llm = wk.model(f"embed:{NAME}")
        table = wk.evaluate(flow, rows, llm=llm, concurrency=concurrency).tickets
        return table.set_index("id")[["predicted", "confidence"]].dropna()

    few = answers(tickets[::-4], 1)
    assert len(few) > 2
    assert few.equals(answers(tickets, 4).loc[few.index])


def test_training_on_evaluated_text_is_noted(trained):
    flow = wk.recipes.triage(["Q1", "Q2"])
    tickets = pd.DataFrame({"text": ["i CANNOT sign in.", "Repay me."], "label": ["Q2", "Q1"]})
    assert any("text of 1 ticket" in note for note in wk.evaluate(flow, tickets, trained).notes)
    assert not any("trained on" in note for note in wk.evaluate(flow, tickets[1:], trained).notes)


def test_examples_of_other_labels_are_refused(trained, classify):
    with pytest.raises(wk.ModelUnavailable, match=r'has examples of "q1".*asks for one of'):
        classify(trained, "Refund me.", LABELS)


@pytest.mark.parametrize(
    ("labels", "message"),
    [(["退款", "账号"], "cannot read"), (["Refund", "refund"], "cannot tell .* apart")],
)
def test_labels_that_would_tie_are_refused(named, classify, labels, message):
    with pytest.raises(wk.ModelUnavailable, match=message):
        classify(named, "Refund me.", labels)


def test_a_label_that_it_cannot_read_works_from_examples(folder, classify):
    llm = wk.model(f"embed:{NAME}", train=TRAIN.replace({"Q1": "退款", "Q2": "账号"}))
    assert classify(llm, "I cannot log in.", ["退款", "账号"]).label == "账号"


def test_a_ticket_outside_the_vocabulary_gets_no_label(named, classify):
    assert classify(named, "请退款，谢谢", LABELS).label is None


def test_a_long_ticket_keeps_its_beginning(named, classify):
    long = "Refund me \ud83d. " * 300
    assert classify(named, long, LABELS) == classify(named, long + "My password!", LABELS)


def test_a_folder_is_loaded_with_the_pooling_that_it_names(named, folder, linked_copy, classify):
    copy, usual = linked_copy(folder), classify(named, "I cannot log in.", LABELS)
    assert classify(wk.model(f"embed:{copy}"), "I cannot log in.", LABELS) == usual
    (copy / "1_Pooling").mkdir()
    (copy / "1_Pooling" / "config.json").write_text('{"pooling_mode_cls_token": true}')
    assert classify(wk.model(f"embed:{copy}"), "I cannot log in.", LABELS) != usual


def test_missing_or_damaged_weights_are_named(folder, linked_copy, classify):
    copy = linked_copy(folder)
    (copy / "onnx" / "model.onnx").unlink()
    with pytest.raises(wk.ModelUnavailable, match=r'has no "onnx/model\.onnx"'):
        classify(wk.model(f"embed:{copy}"), "Refund me.", LABELS)
    (copy / "onnx" / "model.onnx").write_text("not a model")
    with pytest.raises(wk.ModelUnavailable, match="Cannot load embed:"):
        classify(wk.model(f"embed:{copy}"), "Refund me.", LABELS)


def test_it_runs_without_torch(folder):
    script = (
        "import sys; sys.modules.update(torch=None, transformers=None); import wfkit as wk;"
        f"llm = wk.model('embed:{NAME}');"
        f"print(wk.recipes.triage({LABELS}).run({{'text': 'Refund me.'}}, llm=llm).state['label'])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "refund"


def test_memory_finds_a_fact_by_its_meaning_and_chinese_by_its_words(folder, tmp_path):
    memory = wk.agents.Memory(tmp_path / "memory.db", embed=str(folder))
    for fact in (
        "Is allergic to peanuts.",
        "我喜欢黑色笔芯",
        *(f"Paid bill {n}." for n in range(6)),
    ):
        memory.add("u1", fact)
    flow = wk.Workflow("recall")
    flow.node(name="ask")(lambda ctx: ctx.state.update(facts=memory.recall(ctx, ctx.state["text"])))
    for text, fact in (("Remember which food makes me ill?", "peanuts"), ("上次的笔芯", "黑色")):
        run = flow.run({"user": "u1", "text": text}, llm=wk.FunctionLLM(lambda _: "No opinion."))
        assert fact in run.state["facts"][0]


MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def test_a_multilingual_model_with_only_safetensors_reads_chinese(downloaded, classify):
    downloaded(MULTILINGUAL, "model.safetensors", "torch", "transformers")
    llm = wk.model(f"embed:{MULTILINGUAL}")
    assert classify(llm, "我想把钱要回来", LABELS).label == "refund"
    assert classify(llm, "I cannot remember my password.", ["退款", "忘记密码"]).label == "忘记密码"


def test_a_model_with_no_onnx_file_names_the_extra(folder, linked_copy, classify, monkeypatch):
    copy = linked_copy(folder)
    (copy / "onnx" / "model.onnx").rename(copy / "model.safetensors")
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(wk.ModelUnavailable, match=r"pip install '\.\[local\]'"):
        classify(wk.model(f"embed:{copy}"), "Refund me.", LABELS)


def test_pickled_embeddings_hold_no_weights_and_give_the_same_vectors(folder):
    embeddings = Embeddings(NAME)
    vector = embeddings.of("Refund me.")
    assert len(packed := pickle.dumps(embeddings)) < 2000
    assert (pickle.loads(packed).of("Refund me.") == vector).all()
    assert not embeddings.of("请退款，谢谢").any()


def test_a_field_is_learnt_from_its_column_and_comes_with_runners_up(folder):
    rows = [("I need this fixed today.", "A", "P1"), ("Whenever you have time.", "A", "P3")]
    llm = wk.model(f"embed:{NAME}", train=pd.DataFrame(rows, columns=["text", "label", "urgency"]))
    flow = wk.recipes.triage(["A", "B"], fields={"urgency": ["P1", "P3"]}, threshold=0)
    state = flow.run({"text": "No hurry, when you find the time."}, llm).state
    assert (state["urgency"], state["urgency_alternatives"]) == ("P3", ["P1"])


def test_tune_weighs_embeddings_and_saves_them(folder, classify, tmp_path):
    tickets = wk.load_tickets("bundled").sample(300, random_state=0)
    tuned = wk.tune(tickets, embed=NAME, max_error=0.2)
    assert tuned.table.query("chosen")["candidate"].item() == "words + embeddings"
    tuned.save(tmp_path / "tuned.zip")
    loaded = wk.model(f"tuned:{tmp_path / 'tuned.zip'}")
    question = "I want my money back.", sorted(set(tickets["label"]))
    guess = classify(loaded, *question)
    assert guess.label == "refund"
    assert guess.confidence == classify(tuned.model, *question).confidence
