"""Real jobs for an installed wfkit, which run.sh starts in an empty folder: `python jobs.py NAME`.

They do without pytest, whose own dependencies could hide one that wfkit fails to declare.
A job that is named for an extra needs only that extra.
"""

import json
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import files
from pathlib import Path
from threading import Thread

import wfkit as wk

LABELS = {"refund": "The customer wants money back", "bug": "The software fails or crashes"}
TICKETS = {"Please refund my money.": "refund", "The app crashes with an error.": "bug"}


def wfkit(*arguments):
    return subprocess.check_output(["wfkit", *arguments], text=True)


def serve(reply):
    """The address of a loopback server that answers every POST so, and the bodies that it got."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(reply.encode())

        def log_message(self, *_): ...

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/v1", bodies


def classifier(**options):
    flow = wk.Workflow("classify", **options)

    @flow.node()
    def classify(ctx):
        ctx.state["label"] = ctx.classify(ctx.state["text"], LABELS).label

    return flow


def labels_by(spec):
    llm = wk.model(spec)
    return [classifier().run({"text": text}, llm=llm).state.get("label") for text in TICKETS]


def contents():
    assert Path(wk.__file__).is_relative_to(sys.prefix)
    assert not [path for path in files("wfkit") if ".ipynb_checkpoints" in path.parts]
    assert {path.suffix for path in files("wfkit") if "evals" in path.parts} == {".yaml", ".json"}


def bundled_suites():
    for suite in ("triage", "assistant", "intake-smollm"):
        assert json.loads(wfkit("eval", suite, "--json", "--out", suite))["gates"]
        assert "<svg" in Path(suite, "report.html").read_text("utf-8")


def baseline():
    wk.save_tickets(wk.load_tickets("bundled"), "export.xlsx")
    result = json.loads(wfkit("eval", "export.xlsx", "--json", "--save", "result.wfkit"))
    assert result["candidates"][0]["metrics"]["accuracy"] > 0.6
    assert wk.load_result("result.wfkit")


def openai_model():
    message = {"role": "assistant", "content": '{"label": "bug", "confidence": 0.9}'}
    usage = {"prompt_tokens": 100, "completion_tokens": 20}
    choice = {"message": message, "finish_reason": "stop"}
    url, bodies = serve(json.dumps({"choices": [choice], "usage": usage}))
    for _ in range(2):
        llm = wk.model("openai:small", base_url=url, api_key="none", cache="replies")
        run = classifier().run({"text": "It crashes."}, llm=llm)
        assert run.state.get("label") == "bug", run
    assert len(bodies) == 1


def stored_run():
    flow = wk.Workflow("asks")

    @flow.node()
    def ask(ctx):
        ctx.state["label"] = ctx.ask_human("Which queue?", list(LABELS))

    assert flow.run(store="runs.db", run_id="first").status == "waiting"
    assert "first" in wfkit("runs", "list", "--store", "runs.db")
    assert flow.resume("first", store="runs.db", answer="bug").state == {"label": "bug"}
    return flow


def lab():
    wfkit("notebooks", ".")
    [notebook] = Path().glob("01-*.ipynb")
    subprocess.check_call(["jupyter", "execute", "--inplace", notebook])
    assert '"image/' in notebook.read_text("utf-8")
    subprocess.check_output(["jupyter", "lab", "--version"])
    flow = stored_run()
    flow.run(store="runs.db")
    assert "Which queue?" in wk.Runs("runs.db").inbox(flow)._repr_mimebundle_()["text/html"]


def dask():
    from distributed import Client

    tickets = wk.load_tickets("bundled").head(50)
    flow, llm = wk.recipes.triage(tickets["label"]), wk.MockLLM(tickets)
    with Client(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as client:
        remote = wk.sweep(flow, tickets, llm=llm, cluster=client)
    assert remote.table.equals(wk.sweep(flow, tickets, llm=llm).table)


def mcp():
    command = [sys.executable, str(Path(__file__).parents[1] / "fixtures" / "mcp_server.py")]
    script = [{"tool": "add", "arguments": {"text": "Buy lamps."}}, ("1", "It is noted.")]
    with wk.agents.McpServer(command, unattended=["add"]) as server, wk.ScriptedLLM(script) as llm:
        flow = wk.Workflow("notes").chain(wk.Agent("clerk", "Keep the notes.", server.tools))
        assert flow.run({"text": "Add a note."}, llm=llm).status == "completed"
        [read] = [tool for tool in server.tools if tool.name == "read"]
        assert "Buy lamps." in str(read(number=0))


def otel():
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor

    url, bodies = serve("")
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(f"{url}/traces")))
    classifier(hooks=[wk.otel_spans(provider)]).run({"text": "A bug."}, llm=wk.model("keywords"))
    assert b"invoke_workflow classify" in b"".join(bodies)


def pdf():
    from matplotlib.figure import Figure

    figure = Figure()
    figure.text(0.1, 0.5, "Batteries last nine hours")
    figure.savefig("manual.pdf")
    search, _ = wk.agents.document_tools(".")
    assert "nine hours" in search("battery")[0]["text"]


def testing():
    report = wk.testing.check(wk.recipes.triage(list(LABELS)), examples=50)
    assert report.completed and not report.crashes


def embed():
    assert labels_by("embed:Xenova/all-MiniLM-L6-v2") == list(TICKETS.values())


def local():
    # This model is too small to be held to the right labels.
    assert set(labels_by("hf:google/flan-t5-small")) <= set(LABELS)
    embed()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
