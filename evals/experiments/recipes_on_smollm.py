"""Run a recipe's suite, or half of its cases, on SmolLM2-1.7B-Instruct served by llama.cpp.

Prompts are worked out on the cases at even positions. Those at odd positions are held out.
"""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ruamel.yaml import YAML

import wfkit as wk

EVALS = Path(__file__).parents[1]
HALVES = {"working": slice(0, None, 2), "held-out": slice(1, None, 2), "both": slice(None)}


class Untimed(wk.Wrapper):
    """Leaves latency out, or the agents' deadlines would measure the machine and not the model."""

    def complete(self, request: wk.Request) -> wk.Reply:
        return replace(self.inner.complete(request), seconds=0.0)


def model(options: Namespace) -> wk.Model:
    if options.replay:
        return wk.model(f"replay:{options.replay}")
    served = wk.model(
        "openai:smollm2-1.7b",
        options.url,
        actions=options.actions or ("guided" if options.prompts == "guided" else "json"),
        confidence=options.confidence,
        reply=options.reply,
        temperature=0,
        max_completion_tokens=256,
        timeout=1800,
        price=(0, 0),
    )
    return Untimed(served)


def write_suite(options: Namespace, folder: Path) -> Path:
    """The bundled suite, with the chosen cases and prompts, and without its gates."""
    cases = wk.recipes.cases(options.recipe)[HALVES[options.half]]
    if options.ids:
        cases = [case for case in cases if case["id"] in options.ids.split(",")]
    (folder / "cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
    yaml = YAML(typ="safe")
    suite: dict[str, Any] = yaml.load(EVALS / f"{options.recipe}.yaml")
    suite |= {"cases": "cases.jsonl", "gates": {}, "concurrency": 8}
    if options.prompts == "guided":
        suite["arguments"] = {"prompts": "guided"}
    yaml.dump(suite, folder / "suite.yaml")
    return folder / "suite.yaml"


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("recipe", choices=["intake", "orders", "assistant", "research"])
    parser.add_argument("--half", choices=HALVES, default="working")
    parser.add_argument("--prompts", choices=["standard", "guided"], default="guided")
    parser.add_argument("--actions", help="default: guided with guided prompts, or else json")
    parser.add_argument("--confidence", choices=["stated", "logprobs"], default="logprobs")
    parser.add_argument("--reply", choices=["full", "label"], default="full")
    parser.add_argument("--ids", help="only these cases of the half, as A,B,C")
    parser.add_argument("--url", default="http://127.0.0.1:8931/v1")
    parser.add_argument("--replay", help="a recording to answer from, in place of the server")
    parser.add_argument("--record", help="save the replies to this file")
    parser.add_argument("--save", help="save the result, with its traces, to this file")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        result = wk.run_suite(write_suite(options, Path(folder)), model(options))
    [evaluation] = result.evaluations.values()
    if options.record:
        evaluation.save_recording(options.record)
    if options.save:
        evaluation.save(options.save)
    print(result)
    print(f"{evaluation.requests_sent} requests were sent.", *evaluation.notes, sep="\n")


if __name__ == "__main__":
    main()
