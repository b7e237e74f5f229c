"""Whether `wk.label` keeps its promise, the labels that it saves, and a second look at BANKING77.

Usage: python evals/experiments/labelling.py [promise] [savings] [second-look]
The last needs WFKIT_DATA_DIR, which docs/reference/files.md describes. It exits with 1 on a miss.
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

import wfkit as wk
from wfkit.labelling import _sequence

TARGET = DELTA = 0.05
TICKETS, SAMPLE = 8_500, 1_000
MOST_LABELS = 0.6
Floats = NDArray[np.float64]
Risk = Callable[[Floats], Floats]
"""From a ticket's rank by confidence, from 0 for the surest to 1, to its chance of an error."""

A_THIRD_IS_SAFE: dict[str, Risk] = {
    "linear": lambda rank: 0.3 * rank,
    "quadratic": lambda rank: (1.35 * rank**2).clip(max=1),
    "step": lambda rank: np.where(rank < 0.3, 0.01, 0.41),
}
NOTHING_IS_SAFE: dict[str, Risk] = {"5.01% everywhere": lambda rank: np.full_like(rank, 0.0501)}


def draw(risk: Risk, n: int, random: np.random.Generator) -> tuple[Floats, NDArray[np.bool_]]:
    rank = random.random(n)
    return 1 - rank, random.random(n) < risk(rank)


def rounds(risk: Risk, seed: int, only: int | None = None) -> Iterator[tuple[float, int]]:
    """The certified share and the labels spent after each round, with a look after each batch.

    It drives the tests of `wk.label` without a workflow, which is a hundred times as fast. With
    `only`, there is a single round of that size, which has all of delta.
    """
    confidence, wrong = draw(risk, TICKETS, np.random.default_rng(seed))
    aside = confidence[-_sequence.set_aside(TICKETS) :].tolist()
    sizes = [only] if only else _sequence.round_sizes(SAMPLE, TICKETS - len(aside))
    thresholds = _sequence.place_thresholds(aside, len(aside), sizes[0], TARGET, DELTA)
    plan = _sequence.LabellingPlan(thresholds, sizes, TARGET, DELTA)
    automatic, answered = confidence[:, None] >= thresholds, np.zeros(TICKETS, bool)
    errors = automatic & wrong[:, None]
    for size in sizes:
        while True:
            passed, test, _ = _sequence.run_tests(plan, automatic, errors, answered[:size])
            if test is None or test.failed:
                break
            answered[test.unanswered] = True
        yield 1 - thresholds[passed.step] if passed else 0, int(answered.sum())


def promise(trials: int = 2_000) -> bool:
    met = True
    for name, risk in (NOTHING_IS_SAFE | A_THIRD_IS_SAFE).items():
        shares = np.array([[share for share, _ in rounds(risk, seed)] for seed in range(trials)])
        ranks = np.linspace(0, 1, 100_001)
        errors = risk(ranks).cumsum() / np.arange(1, len(ranks) + 1)
        broken = ((shares > 0) & (np.interp(shares, ranks, errors) > TARGET)).mean(axis=0)
        print(f"{name}: broken by each round", *(f"{share:.1%}" for share in broken))
        met &= broken[-1] <= DELTA + 2 * (DELTA / trials) ** 0.5
    return bool(met)


def savings(trials: int = 400) -> bool:
    met, sizes = True, [300, 500, 700, 1_000, 1_400, 2_000, 2_800, 4_000, 5_600, 8_000]
    for name, risk in A_THIRD_IS_SAFE.items():
        random, certified = np.random.default_rng(0), []
        for size in sizes:
            samples = (draw(risk, size, random) for _ in range(trials))
            advice = (wk.certify(confidence, ~wrong) for confidence, wrong in samples)
            by_certify = np.mean([1 - a.threshold if a.certified else 0 for a in advice])
            # Random labelling must not lose merely because `certify` takes longer steps.
            by_steps = np.mean([next(rounds(risk, seed, size))[0] for seed in range(trials)])
            certified.append(max(by_certify, by_steps))
        means = np.mean([list(rounds(risk, seed)) for seed in range(trials)], axis=0)
        for number, (share, labels) in enumerate(means[:3], 1):
            needed = np.interp(share, np.maximum.accumulate(certified), sizes)
            print(
                f"{name}, round {number}: {share:.1%} from {labels:,.0f} labels, where random "
                f"labelling needs {needed:,.0f}: {labels / needed:.0%}"
            )
            met &= labels <= MOST_LABELS * needed
    return bool(met)


def second_look(seeds: int = 5) -> bool:
    true = wk.load_tickets("banking77")
    llm = wk.model("baseline", train="banking77:train")
    truth, labels = dict(zip(true["id"], true["label"], strict=True)), sorted(set(true["label"]))
    flow, met = wk.recipes.triage(labels, reply=False), True
    sweep = wk.sweep(flow, true, {"threshold": [0.0]}, llm)
    print("true labels:", sweep.recommend())
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        flipped = true["id"].sample(frac=0.08, random_state=seed)
        noise = {i: str(random.choice([x for x in labels if x != truth[i]])) for i in flipped}
        noisy = true.assign(label=true["id"].map(truth | noise))
        before = sweep.rescore(labels=noise).recommend()
        with TemporaryDirectory() as folder:
            labelling = wk.label(flow, noisy, llm, Path(folder, "labels.jsonl"), seed=seed)
            asked = 0
            while len(batch := labelling.next()):
                labelling.answer({id_: truth[id_] for id_ in batch["id"]})
                asked += len(batch)
            after = labelling.recommendation
        met &= after.certified
        metrics = sweep.at(threshold=after.threshold or 1.01).metrics
        print(
            f"seed {seed}: noisy labels certify {before.auto_rate if before.certified else 0:.1%}. "
            f"{asked} second looks certify {metrics['auto_rate']:.1%} of all {len(true):,} "
            f"tickets, with {metrics['auto_error'] or 0:.1%} wrong."
        )
    return met


if __name__ == "__main__":
    parts: dict[str, Callable[[], bool]]
    parts = {"promise": promise, "savings": savings, "second-look": second_look}
    results = [parts[name]() for name in sys.argv[1:] or parts]
    sys.exit(0 if all(results) else 1)
