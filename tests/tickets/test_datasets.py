import threading
from functools import partial
from hashlib import sha256
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

import wfkit as wk
from wfkit.tickets._datasets import DATASETS, DataSet


def test_the_bundled_tickets_are_as_their_card_says():
    tickets = wk.load_tickets("bundled")
    assert tickets.language.value_counts().to_dict() == {"en": 560, "zh": 280}
    assert set(tickets.label) == {"technical", "account", "refund", "feedback", "out_of_scope"}
    assert tickets.id.is_unique
    assert tickets.text.str.casefold().is_unique
    assert set(tickets.priority) == {"P0", "P1", "P2"}
    assert tickets.created_at.is_monotonic_increasing
    assert "model-labelled" in tickets.attrs["credit"]


@pytest.mark.parametrize(
    ("name", "rows", "labels", "credit"),
    [
        ("banking77", 3080, 77, "PolyAI"),
        ("banking77:train", 10_003, 77, "PolyAI"),
        ("clinc150", 5500, 151, "Clinc"),
        ("clinc150:val", 3100, 151, "Clinc"),
        ("hint3-curekart", 991, 22, "Haptik"),
        ("hint3-curekart:train", 600, 28, "Haptik"),
    ],
)
def test_public_sets_load_by_name_with_their_credit(data_dir, name, rows, labels, credit):
    tickets = wk.load_tickets(name)
    assert (len(tickets), tickets.label.nunique()) == (rows, labels)
    assert credit in tickets.attrs["credit"]


def test_a_changed_local_copy_is_refused(monkeypatch, tmp_path):
    (tmp_path / "banking77").mkdir()
    (tmp_path / "banking77" / "test.csv").write_text("text,category\na,b\n")
    monkeypatch.setenv("WFKIT_DATA_DIR", str(tmp_path))
    with pytest.raises(wk.InputError, match="differs from the published file"):
        wk.load_tickets("banking77")


def test_a_set_is_downloaded_once_and_checked(monkeypatch, tmp_path):
    content = b"text,label\nhello,greeting\n"
    for name in ("good.csv", "bad.csv"):
        (tmp_path / name).write_bytes(content)
    monkeypatch.delenv("WFKIT_DATA_DIR", raising=False)
    files = {"test": ("good.csv", sha256(content).hexdigest()), "bad": ("bad.csv", "0" * 64)}
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as host:
        threading.Thread(target=host.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{host.server_port}"
        monkeypatch.setitem(DATASETS, "tiny", DataSet("By us.", None, url, files))
        first = wk.load_tickets("tiny")
        with pytest.raises(wk.InputError, match="checksum is wrong"):
            wk.load_tickets("tiny:bad")
        host.shutdown()
    assert wk.load_tickets("tiny").equals(first)
    assert first.text.tolist() == ["hello"]


def test_recorded_answers_load_as_columns_of_label_names(data_dir):
    tickets = wk.load_tickets("banking77-llm")
    assert tickets[["id", "text", "label"]].equals(wk.load_tickets("banking77"))
    right = {c: round((tickets[c] == tickets.label).mean(), 3) for c in ("gpt4", "gpt35", "qwen3")}
    assert right == {"gpt4": 0.831, "gpt35": 0.752, "qwen3": 0.617}
    assert tickets.qwen3_confidence.between(0, 1).all()
    assert "Stogiannidis" in tickets.attrs["credit"]
