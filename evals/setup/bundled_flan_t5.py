"""Record flan-t5-base's classifications of the bundled tickets. Use `make recording`.

Each ticket is asked twice: with the labels' names alone, and with the bundled suite's descriptions.
"""

from pathlib import Path

from ruamel.yaml import YAML

import wfkit as wk

ROOT = Path(__file__).parents[2]
RECORDING = ROOT / "datasets" / "recordings" / "flan-t5-base.jsonl"


def main() -> None:
    tickets = wk.load_tickets("bundled")
    described = YAML(typ="safe").load(ROOT / "evals" / "triage.yaml")["labels"]
    # In the order in which triage lists them, since that is part of a recorded prompt.
    menus = {"names": sorted(described), "descriptions": dict(sorted(described.items()))}
    flow = wk.Workflow("classify", {"labels": "names"})

    @flow.node()
    def classify(ctx: wk.Context) -> None:
        guess = ctx.classify(ctx.state["text"], menus[ctx.params["labels"]])
        ctx.state.update(label=guess.label, confidence=guess.confidence)

    llm = wk.model("hf:google/flan-t5-base")
    sweep = wk.sweep(flow, tickets, {"labels": list(menus)}, llm=llm)
    if sweep.partial:
        raise SystemExit("Run it again to go on.")
    sweep.save_recording(RECORDING)
    english = tickets[tickets["language"] == "en"]
    for name in menus:
        result = wk.evaluate(flow, english, wk.model(f"replay:{RECORDING}"), {"labels": name})
        low, high = result.intervals["accuracy"] or (0, 1)
        print(f"From {name}: {result.metrics['accuracy']:.1%} ({low:.1%} to {high:.1%})")


if __name__ == "__main__":
    main()
