"""`wfkit eval FILE` to its finished report, beside a plain five-fold scikit-learn script.

Each side is a fresh process, and wfkit's first run has an empty cache. The targets are for the time
on the clock, so use a quiet machine; the ratio of CPU time is beside each. Use `make eval-speed`,
and name some rows with ROWS="cfpb length".
"""

import os
import subprocess
import sys
import warnings
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import NamedTuple

import numpy as np
import pandas as pd

import wfkit as wk

FIRST_RUN, RERUN, TENFOLD = 1.5, 0.75, 12
SCRIPT = Path(__file__).with_name("five_fold_script.py")
SOURCES = {"cfpb": "cfpb", "banking77": "banking77:train"}


class Timing(NamedTuple):
    clock: float
    cpu: float


def timed(*arguments: str | Path) -> Timing:
    start, before = perf_counter(), os.times()
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"The run went wrong:\n{done.stderr}")
    after = os.times()
    user, system = (
        after.children_user - before.children_user,
        after.children_system - before.children_system,
    )
    return Timing(perf_counter() - start, user + system)


def run_wfkit(file: Path) -> Timing:
    """Each file has its own cache, which the first run finds empty."""
    folders: list[str | Path] = ["--cache", file.with_suffix(""), "--out", file.with_suffix(".out")]
    return timed("-m", "wfkit", "eval", file, *folders)


first_run = cache(run_wfkit)


@cache
def tickets_of(name: str) -> pd.DataFrame:
    return wk.load_tickets(SOURCES[name])[["text", "label"]]


def written(tickets: pd.DataFrame, folder: Path, name: str) -> Path:
    tickets.to_csv(file := folder / f"{name}.csv", index=False)
    return file


def judge(measure: str, result: float, target: str, met: bool, detail: str) -> bool:
    print(f"| {measure} | {result:.3f} | {target} | {'met' if met else 'MISSED'} | {detail} |")
    return met


def judge_time(measure: str, ours: Timing, other: Timing, most: float) -> bool:
    ratio = ours.clock / other.clock
    detail = (
        f"{ours.clock:.1f} s against {other.clock:.1f} s; {ours.cpu / other.cpu:.2f} in CPU time"
    )
    return judge(measure, ratio, f"at most {most:g}", ratio <= most, detail)


def calibration_error(rows: pd.DataFrame) -> float:
    """The ECE, over ten bins of equal size."""
    gaps = (rows["confidence"] - rows["correct"]).to_numpy(float)[np.argsort(rows["confidence"])]
    return float(sum(abs(part.sum()) for part in np.array_split(gaps, 10)) / len(rows))


def judge_quality(name: str, ours: pd.DataFrame, theirs: pd.DataFrame) -> list[bool]:
    """The sides draw different folds, so a gap under the accuracy's standard error is a tie."""
    tie = theirs["correct"].std() / np.sqrt(len(theirs))
    accuracy, their_accuracy = ours["correct"].mean(), theirs["correct"].mean()
    error, their_error = calibration_error(ours), calibration_error(theirs)
    return [
        judge(f"{name}: {what}", own, "no worse", met, f"the script's is {other:.3f} ± {tie:.3f}")
        for what, own, other, met in (
            ("accuracy", accuracy, their_accuracy, accuracy >= their_accuracy - tie),
            ("calibration error", error, their_error, error <= their_error + tie),
        )
    ]


def beside_script(name: str, folder: Path) -> list[bool]:
    tickets, answers = tickets_of(name), folder / "answers.csv"
    file = written(tickets, folder, name)
    script = timed(SCRIPT, file, "text", "label", answers)
    met = [
        judge_time(f"{name}: first run / script", first_run(file), script, FIRST_RUN),
        judge_time(f"{name}: rerun / script", run_wfkit(file), script, RERUN),
    ]
    baseline = wk.model("baseline", cache=file.with_suffix(""))
    ours = wk.evaluate(wk.recipes.triage(tickets["label"]), tickets, baseline).tickets
    return [*met, *judge_quality(name, ours, pd.read_csv(answers))]


def more_tickets(folder: Path) -> list[bool]:
    tickets = tickets_of("banking77")
    few = first_run(written(tickets.sample(frac=0.1, random_state=0), folder, "tenth"))
    many = first_run(written(tickets, folder, "banking77"))
    return [judge_time("banking77: all its tickets / a tenth", many, few, TENFOLD)]


def longer_tickets(folder: Path) -> list[bool]:
    """Each text is joined to nine more of its label, so that it has more distinct words too."""
    tickets = tickets_of("cfpb")
    texts = tickets.groupby("label")["text"]
    parts = [texts.transform(np.roll, shift) for shift in range(10)]
    joined = tickets.assign(text=list(map(" ".join, zip(*parts, strict=True))))
    usual = first_run(written(tickets, folder, "cfpb"))
    long = first_run(written(joined, folder, "long"))
    return [judge_time("cfpb: ten times the length / as it is", long, usual, TENFOLD)]


def main(wanted: list[str]) -> int:
    scaling = {"tickets": more_tickets, "length": longer_tickets}
    rows = [*SOURCES, *scaling]
    if not set(wanted) <= set(rows):
        raise SystemExit(f"Usage: eval_speed.py [{' | '.join(rows)}] ...")
    warnings.filterwarnings("ignore", ".*rows with no text")
    print("| Measure | Result | Target | Verdict | From |\n|---|---|---|---|---|")
    met: list[bool] = []
    with TemporaryDirectory() as name:
        folder = Path(name)
        # Neither side should pay for compiling its imports, or for reading them from a cold disk.
        first_run(written(wk.load_tickets("bundled")[["text", "label"]][:50], folder, "warm-up"))
        for row in wanted or rows:
            met += scaling[row](folder) if row in scaling else beside_script(row, folder)
    return int(not all(met))


if __name__ == "__main__":
    raise SystemExit(main(sys.argv[1:]))
