"""Print a suite's candidates as a Markdown table, with the time that each takes uncached.

Usage: python evals/experiments/suite_table.py SUITE.yaml (one that names its tickets as a data set)
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ruamel.yaml import YAML

COLUMNS = (
    "Model",
    "Saw examples",
    "Accuracy (95% interval)",
    "Certified at 5% error",
    "At 10%",
    "Wall time",
    "CPU time",
)


def evaluate(suite: Path, max_error: float) -> Any:
    """Run `wfkit eval`, with the cache and the report beside the suite."""
    command = [sys.executable, "-m", "wfkit", "eval", str(suite), "--json"]
    command += ["--max-error", str(max_error)]
    command += ["--cache", str(suite.parent / "cache"), "--out", str(suite.parent)]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if done.returncode:
        sys.exit(done.returncode)
    return json.loads(done.stdout)["candidates"][0]


def automated(result: Any) -> str:
    advice = result["recommendation"]
    return f"{advice['auto_rate']:.1%}" if advice["certified"] else "None"


def row(settings: dict[str, Any], candidate: dict[str, Any]) -> list[str]:
    with TemporaryDirectory() as folder:
        suite = Path(folder, "suite.yaml")
        suite.write_text(json.dumps(settings | {"candidates": [candidate]}), encoding="utf-8")
        start = os.times()
        strict = evaluate(suite, 0.05)
        end = os.times()
        lenient = evaluate(suite, 0.10)
    cpu = end.children_user + end.children_system - start.children_user - start.children_system
    low, high = strict["intervals"]["accuracy"]
    return [
        strict["name"],
        "Yes" if "train" in candidate else "No",
        f"{strict['metrics']['accuracy']:.1%} ({low:.1%} to {high:.1%})",
        automated(strict),
        automated(lenient),
        f"{end.elapsed - start.elapsed:,.0f} s",
        f"{cpu:,.0f} s",
    ]


def main(path: str) -> None:
    settings = YAML(typ="safe").load(Path(path))
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    for candidate in settings["candidates"]:
        print(f"| {' | '.join(row(settings, candidate))} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
