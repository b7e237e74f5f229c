"""A slow step shows in a terminal, a notebook and a log. Its delays are shortened here."""

import io
import sys
import time
from types import SimpleNamespace

import pytest

import wfkit as wk
from wfkit import _progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def evaluate_until(monkeypatch, flow, make_tickets):
    """Evaluates three tickets, of which the second takes until something is seen."""
    monkeypatch.delenv("TQDM_DISABLE")
    for name in ("_SHOWN_AFTER", "_LOGGED_AFTER", "_REDRAWN_EVERY"):
        monkeypatch.setattr(_progress, name, 0.02)

    def evaluate(is_seen, patience=10):
        def answer(request):
            end = time.monotonic() + patience
            while "number 1" in str(request) and not is_seen() and time.monotonic() < end:
                time.sleep(0.01)
            time.sleep(0.03)
            return '{"label": "refund", "confidence": 0.9}'

        wk.evaluate(flow, make_tickets(3), wk.FunctionLLM(answer), concurrency=1)

    return evaluate


def test_a_terminal_shows_the_count_and_is_left_clean(evaluate_until, monkeypatch, capsys):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    evaluate_until(lambda: "1 of 3" in terminal.getvalue())
    assert "Running tickets: 1 of 3" in terminal.getvalue()
    assert "\n" not in terminal.getvalue()
    assert terminal.getvalue().split("\r")[-2].isspace()
    assert capsys.readouterr().out == ""


def test_a_log_gets_one_line(evaluate_until, monkeypatch):
    monkeypatch.setattr(sys, "stderr", log := io.StringIO())
    evaluate_until(log.getvalue)
    assert log.getvalue() == "Running tickets...\n"


def test_a_notebook_gets_an_output_that_is_emptied(evaluate_until, monkeypatch, capsys):
    display, shown = pytest.importorskip("IPython.display"), []
    monkeypatch.setattr("IPython.get_ipython", lambda: SimpleNamespace(kernel=None))
    for name in ("display", "update"):
        monkeypatch.setattr(display.DisplayHandle, name, lambda _, data, raw: shown.append(data))
    evaluate_until(lambda: "1 of 3" in str(shown))
    assert any('<progress value="1" max="3">' in data["text/html"] for data in shown)
    assert set(shown[-1].values()) == {""}
    assert capsys.readouterr().err == ""


def test_tqdm_disable_turns_it_off(evaluate_until, monkeypatch):
    monkeypatch.setenv("TQDM_DISABLE", "1")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    evaluate_until(lambda: False, patience=0.1)
    assert terminal.getvalue() == ""
