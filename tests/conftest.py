import gc
import json
import os
import re
import socket
import threading
from collections.abc import Iterator
from datetime import date
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from hypothesis import settings

import wfkit as wk
from wfkit.models._clock import Clock

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="module")
def settled():
    """Else each full garbage collection walks every library that the tests have loaded."""
    gc.freeze()


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """No key, no shared cache, and no host but this one."""
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("WFKIT_CACHE_DIR", str(tmp_path / "default-cache"))
    monkeypatch.setenv("TQDM_DISABLE", "1")  # Else stderr would depend on the machine's speed.
    resolve = socket.getaddrinfo

    def loopback_only(host, *rest, **named):
        assert host in ("127.0.0.1", "localhost", None), f"a test tried to reach {host}"
        return resolve(host, *rest, **named)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)


@pytest.fixture(scope="session")
def data_dir():
    if not os.environ.get("WFKIT_DATA_DIR"):
        pytest.skip("needs the public data sets: set WFKIT_DATA_DIR (see docs/reference/files.md)")
    return Path(os.environ["WFKIT_DATA_DIR"])


@pytest.fixture
def make_tickets():
    def make(n, labels=("refund", "standard")):
        rows = [(f"t{i}", f"ticket number {i}.", labels[i % len(labels)]) for i in range(n)]
        return pd.DataFrame(rows, columns=["id", "text", "label"])

    return make


@pytest.fixture
def flow():
    """Classify, gate, and ask a person when unsure."""
    flow = wk.Workflow("refunds", params={"threshold": 0.6}, max_steps=20)

    @flow.node(to=["refund", "standard", "review"])
    def classify(ctx):
        guess = ctx.classify(ctx.state["text"], ["refund", "standard"])
        ctx.state.update(label=guess.label, confidence=guess.confidence)
        return guess.label if ctx.passes(guess.confidence, "threshold") else "review"

    @flow.node(to="standard")
    def review(ctx):
        ctx.state["label"] = ctx.ask_human("Which queue?")

    @flow.node()
    def refund(ctx): ...

    @flow.node()
    def standard(ctx): ...

    return flow


@pytest.fixture
def clock(monkeypatch):
    """Virtual time for live runs. `slept` lists the waits, and `now` can be moved on."""
    clock = SimpleNamespace(now=0.0, slept=[], today=date(2030, 1, 1))

    def sleep(_, seconds):
        clock.slept.append(seconds)
        clock.now += seconds

    monkeypatch.setattr(Clock, "now", lambda _: clock.now)
    monkeypatch.setattr(Clock, "today", lambda _: clock.today)
    monkeypatch.setattr(Clock, "sleep", sleep)
    return clock


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = self.server.route(self, content)
        if answer is None:  # Hang up.
            return
        status, payload, headers = (*answer, {})[:3] if type(answer) is tuple else (200, answer, {})
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        for part in payload if isinstance(payload, Iterator) else [payload]:
            self.wfile.write((part if isinstance(part, str) else json.dumps(part)).encode())

    do_GET = do_POST

    def log_message(self, *_): ...


class Server(ThreadingHTTPServer):
    """An OpenAI-compatible server. `answer(body)` gives a payload or (status, payload, headers)."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.answer = lambda body: self.completion()

    def route(self, request, content):
        body = json.loads(content)
        self.last = request
        self.requests.append(body)
        return self.answer(body)

    def model(self, name="small", **options):
        return wk.model(f"openai:{name}", **{"base_url": self.url, **options})

    def classify(self, body):
        """A reply that depends on the ticket alone, and is right for four tickets in five."""
        number = int(re.search(r"number (\d+)", str(body))[1])
        label = ("refund", "standard")[(number + (number % 5 == 0)) % 2]
        return self.completion(
            json.dumps({"label": label, "confidence": (number * 37 % 100) / 100})
        )

    @staticmethod
    def completion(text='{"label": "refund", "confidence": 0.9}', usage=None, **choice):
        return {
            "choices": [{"message": {"content": text}, "finish_reason": "stop", **choice}],
            "usage": usage or {"prompt_tokens": 1000, "completion_tokens": 100},
        }

    def handle_error(self, *_):
        """A client that timed out has hung up, which is what its test wants."""

    def stop(self):
        self.shutdown()
        self.server_close()


@pytest.fixture
def server():
    server = Server()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.stop()
