"""Print an embedding model's accuracy on the Chinese bundled tickets.

Usage: python evals/experiments/bundled_chinese.py embed:NAME
"""

import sys
from pathlib import Path

from ruamel.yaml import YAML

import wfkit as wk


def main(spec: str) -> None:
    suite = YAML(typ="safe").load(Path(__file__).parents[1] / "triage.yaml")
    flow = wk.recipes.triage(suite["labels"], out_of_scope=suite["out_of_scope"])
    tickets = wk.load_tickets("bundled")
    english, chinese = (tickets[tickets["language"] == code] for code in ("en", "zh"))
    for source, train in {"Descriptions": None, "English examples": english}.items():
        result = wk.evaluate(flow, chinese, llm=wk.model(spec, train=train))
        low, high = result.intervals["accuracy"] or (0, 1)
        print(
            f"{source}: {result.metrics['accuracy']:.1%} ({low:.1%} to {high:.1%}); "
            f"{result.tickets['predicted'].isna().sum()} of {len(chinese)} tickets got no label"
        )


if __name__ == "__main__":
    main(sys.argv[1])
