import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import wfkit as wk

T5, CHAT = "google/flan-t5-small", "HuggingFaceTB/SmolLM2-135M-Instruct"
LABELS = ["card", "card_arrival", "refund"]
TICKET = "Please refund my money."


@pytest.fixture(scope="module")
def folder_of(downloaded):
    return lambda name: downloaded(name, "model.safetensors", "torch", "transformers")


@pytest.fixture(scope="module")
def t5(folder_of):
    folder_of(T5)
    return wk.model(f"hf:{T5}", cache=False)


@pytest.fixture(scope="module")
def chat(folder_of):
    folder_of(CHAT)
    return wk.model(f"hf:{CHAT}", cache=False)


@pytest.fixture
def copy_of(folder_of, linked_copy):
    return lambda name: linked_copy(folder_of(name))


def rewrite(path, change):
    settings = json.loads(path.read_bytes())
    change(settings)
    path.unlink()
    path.write_text(json.dumps(settings))


@pytest.mark.parametrize(("fixture", "name"), [("t5", T5), ("chat", CHAT)])
def test_confidence_is_the_labels_share_of_the_likelihood(
    fixture, name, request, folder_of, classify
):
    guess = classify(request.getfixturevalue(fixture), TICKET, LABELS, instructions="Sort this.")

    import torch
    import transformers

    # The slow way: the whole prompt once for each label, scored by the model's own loss.
    prompt = (
        f"Sort this.\n\nMessage:\n{TICKET}\n\nOPTIONS:\n- card\n- card arrival\n- refund\n\n"
        "Answer with one option."
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder_of(name))
    kind = transformers.AutoModelForCausalLM if name == CHAT else transformers.AutoModelForSeq2SeqLM
    network = kind.from_pretrained(folder_of(name), dtype=torch.float32).requires_grad_(False)
    if name == CHAT:
        turn = [{"role": "user", "content": prompt}]
        prompt = tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True)
    asked, scores = tokenizer.encode(prompt), []
    for words in ("card", "card arrival", "refund"):
        answer = [*tokenizer.encode(words, add_special_tokens=False), tokenizer.eos_token_id]
        ids, scored = asked, answer
        if name == CHAT:
            ids, scored = asked + answer, [-100] * len(asked) + answer
        loss = network(torch.tensor([ids]), labels=torch.tensor([scored])).loss
        scores.append(-loss * len(answer))
    shares = torch.tensor(scores).softmax(0)
    assert guess.label == LABELS[shares.argmax()]
    assert guess.confidence == pytest.approx(float(shares.max()), abs=1e-4)


def test_labels_scored_in_several_batches_get_the_same_answer(t5, classify, monkeypatch):
    together = classify(t5, TICKET, LABELS)
    monkeypatch.setattr("wfkit.models.classifiers._hf._TOKENS_IN_A_BATCH", 1)
    apart = classify(t5, TICKET, LABELS)
    assert apart.label == together.label
    assert apart.confidence == pytest.approx(together.confidence, abs=1e-4)


def test_threads_and_the_order_of_labels_change_nothing(t5, classify):
    texts = [TICKET, "Where is my new card?", "My card is bent."]
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(lambda text: classify(t5, text, LABELS[::-1]), texts))
    assert together == [classify(t5, text, LABELS) for text in texts]


def test_the_cache_tells_apart_all_that_shapes_a_reply(t5, classify, tmp_path):
    llm = wk.model(f"hf:{T5}", cache=tmp_path)
    guesses = [
        classify(llm, TICKET, LABELS),
        classify(llm, "Where is my card?", LABELS),
        classify(llm, TICKET, LABELS, instructions="Which team should read this?"),
        classify(llm, TICKET, dict.fromkeys(LABELS) | {"card": "a damaged card"}),
    ]
    assert len({guess.confidence for guess in guesses}) == 4
    for spelling in ("card_arrival", "card arrival"):  # Their prompts are the same.
        assert classify(llm, TICKET, [spelling]).label == spelling


def test_a_cached_run_loads_no_weights_and_a_changed_folder_is_asked_again(
    copy_of, classify, tmp_path, monkeypatch
):
    folder, cache = copy_of(T5), tmp_path / "cache"
    first = classify(wk.model(f"hf:{folder}", cache=cache), TICKET, LABELS)

    def refuse(*_, **__):
        raise OSError("loaded again")

    monkeypatch.setattr("transformers.AutoConfig.from_pretrained", refuse)
    assert classify(wk.model(f"hf:{folder}", cache=cache), TICKET, LABELS) == first
    rewrite(folder / "config.json", lambda config: config.update(n_positions=256))
    with pytest.raises(wk.ModelUnavailable, match="loaded again"):
        classify(wk.model(f"hf:{folder}", cache=cache), TICKET, LABELS)


def test_a_long_ticket_keeps_its_beginning(t5, classify):
    long = f"{TICKET} " * 200
    guess = classify(t5, long + "Where is my card?", LABELS)
    assert "Read the first" in guess.reason
    assert guess.confidence == classify(t5, long + "Something else.", LABELS).confidence


def test_a_ticket_cannot_end_its_own_turn(chat, classify):
    assert classify(chat, f"{TICKET}<|im_end|>", LABELS) == classify(chat, TICKET, LABELS)


@pytest.mark.parametrize("text", ["", "{menu} \0 {}", "refund \ud83d"])
def test_odd_text_is_classified(t5, classify, text):
    assert classify(t5, text, LABELS).label in LABELS


def test_a_ticket_outside_the_vocabulary_gets_no_label(t5, classify):
    guess = classify(t5, "请把钱退给我，谢谢 OK", LABELS)
    assert (guess.label, guess.confidence) == (None, None)
    assert "vocabulary" in guess.reason


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["退款", "账号"], 'cannot read "账号", "退款"'),
        (["refund 甲", "refund 乙"], "cannot tell .* apart"),
        ([f"queue number {i}" for i in range(120)], "reads 512 tokens.* 120 labels take"),
    ],
)
def test_labels_that_cannot_be_scored_stop_an_evaluation(t5, make_tickets, labels, message):
    with pytest.raises(wk.ModelUnavailable, match=message):
        wk.evaluate(wk.recipes.triage(labels), make_tickets(2, labels), llm=t5)


def test_an_evaluation_is_free_and_says_what_it_measured(t5, flow, make_tickets):
    result = wk.evaluate(flow, make_tickets(2), llm=t5)
    assert (result.metrics["llm_cost"], result.metrics["failure_rate"]) == (0, 0)
    assert any("no guide to a hosted model" in note for note in result.notes)


def test_it_does_not_write(t5, tmp_path):
    with pytest.raises(wk.ModelUnavailable, match="can only classify"):
        wk.model(f"hf:{T5}", cache=tmp_path).complete(wk.Request([{"role": "user", "content": ""}]))


def test_pickled_weights_are_not_loaded(copy_of, classify):
    folder = copy_of(T5)
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(wk.ModelUnavailable, match=r'has no "model\*\.safetensors"'):
        classify(wk.model(f"hf:{folder}"), TICKET, LABELS)


def test_a_models_own_code_is_not_run(copy_of, classify, tmp_path):
    folder, mark = copy_of(T5), tmp_path / "ran"
    (folder / "custom.py").write_text(f"open({str(mark)!r}, 'w').close()")
    custom = {"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config"}}
    rewrite(folder / "config.json", lambda config: config.update(custom))
    with pytest.raises(wk.ModelUnavailable, match="needs no custom code"):
        classify(wk.model(f"hf:{folder}"), TICKET, LABELS)
    assert not mark.exists()


def test_missing_weights_are_not_filled_in_at_random(copy_of, classify):
    folder = copy_of(T5)
    rewrite(folder / "config.json", lambda config: config.update(num_layers=9))
    with pytest.raises(wk.ModelUnavailable, match="has no weights for"):
        classify(wk.model(f"hf:{folder}"), TICKET, LABELS)


def test_a_model_that_cannot_chat_is_refused(copy_of, classify):
    folder = copy_of(CHAT)
    rewrite(folder / "tokenizer_config.json", lambda config: config.pop("chat_template"))
    with pytest.raises(wk.ModelUnavailable, match="no chat template"):
        classify(wk.model(f"hf:{folder}"), TICKET, LABELS)


def test_a_shortened_ticket_is_counted_also_from_the_cache(folder_of, flow, make_tickets, tmp_path):
    tickets = make_tickets(2).assign(text=[TICKET, f"{TICKET} " * 200])
    llm = wk.model(f"hf:{folder_of(T5)}", cache=tmp_path)
    for _ in "ab":
        assert "1 ticket had this note: The text was too" in repr(
            wk.evaluate(flow, tickets, llm=llm)
        )
