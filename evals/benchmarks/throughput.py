"""How close an evaluation comes to the ideal throughput against a slow server.

The server is a second process on loopback that answers each request after 200 ms. The model is
what `wk.model` builds by default, with a cold cache. Use `make throughput`.
"""

import asyncio
import json
import re
from multiprocessing import Pipe, Process
from multiprocessing.connection import Connection
from tempfile import TemporaryDirectory
from time import perf_counter

import pandas as pd

import wfkit as wk

LATENCY, CONCURRENCY, TICKETS = 0.2, 32, 1600
TARGET = 0.8


def serve(parent: Connection) -> None:
    message = {"role": "assistant", "content": '{"label": "bug", "confidence": 0.9}'}
    usage = {"prompt_tokens": 100, "completion_tokens": 20}
    body = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage})
    head = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"

    async def talk(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while size := re.search(
                rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n")
            ):
                await reader.readexactly(int(size[1]))
                await asyncio.sleep(LATENCY)
                writer.write(f"{head}\r\n\r\n{body}".encode())
        except asyncio.IncompleteReadError:
            writer.close()

    async def listen() -> None:
        server = await asyncio.start_server(talk, "127.0.0.1", 0)
        parent.send(server.sockets[0].getsockname()[1])
        await server.serve_forever()

    asyncio.run(listen())


def main() -> int:
    flow = wk.Workflow("classify", {"threshold": 0.6})

    @flow.node()
    def classify(ctx: wk.Context) -> None:
        guess = ctx.classify(ctx.state["text"], ["bug", "billing"])
        ctx.state.update(label=guess.label, confidence=guess.confidence)
        if not ctx.passes(guess.confidence):
            ctx.state["label"] = ctx.ask_human("Which queue?")

    tickets = pd.DataFrame({"text": [f"Ticket {n}" for n in range(TICKETS)], "label": "bug"})
    ours, theirs = Pipe()
    server = Process(target=serve, args=(theirs,), daemon=True)
    server.start()
    url, evaluate = f"http://127.0.0.1:{ours.recv()}/v1", wk.evaluate
    with TemporaryDirectory() as cache:
        llm = wk.model("openai:bench", url, "none", cache, price=(1, 2))
        start = perf_counter()
        result = evaluate(flow, tickets, llm=llm, concurrency=CONCURRENCY)
        seconds = perf_counter() - start
    server.terminate()
    if (result.requests_sent, result.metrics["auto_rate"]) != (TICKETS, 1):
        raise SystemExit(f"The run went wrong:\n{result}")
    rate, ideal = TICKETS / seconds, CONCURRENCY / LATENCY
    print(f"{rate:.1f} requests a second of an ideal {ideal:.0f}: {rate / ideal:.1%}.")
    return rate / ideal < TARGET


if __name__ == "__main__":
    raise SystemExit(main())
