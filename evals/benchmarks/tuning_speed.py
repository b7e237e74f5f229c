"""`tune` beside a plain five-fold scikit-learn script, and its memory on 30,000 tickets.

Usage: python evals/benchmarks/tuning_speed.py. It exits with 1 if a target is missed.
"""

import resource
import sys
from collections.abc import Callable
from statistics import median
from time import process_time

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

import wfkit as wk

ROUNDS = 3
MOST_TIMES, MOST_GIGABYTES = 3, 4


def plain_script(tickets: pd.DataFrame) -> object:
    """The baseline's own features and classifier."""
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 4), sublinear_tf=True)
    pipeline = make_pipeline(make_union(words, characters), LinearSVC(tol=1e-2))
    texts, labels = tickets["text"].tolist(), tickets["label"].tolist()
    return cross_val_predict(pipeline, texts, labels, cv=5, method="decision_function")


def seconds(work: Callable[[pd.DataFrame], object], tickets: pd.DataFrame) -> float:
    start = process_time()
    work(tickets)
    return process_time() - start


def tune(tickets: pd.DataFrame) -> object:
    return repr(wk.tune(tickets))


def main() -> None:
    banking = [wk.load_tickets(f"banking77:{part}") for part in ("train", "test")]
    short = banking[0].sample(3000, random_state=0)
    ratio = median(seconds(tune, short) / seconds(plain_script, short) for _ in range(ROUNDS))
    print(f"3,000 tickets: {ratio:.2f} times the script's CPU time (target: {MOST_TIMES})")

    both = pd.concat([*banking, *(wk.load_tickets(f"clinc150:{p}") for p in ("train", "test"))])
    many = wk.load_tickets(both[["text", "label"]].sample(30_000, random_state=0))
    took = seconds(tune, many)
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    print(
        f"30,000 tickets of {many['label'].nunique()} labels: {peak:.2f} GB (target: "
        f"{MOST_GIGABYTES}), in {took:.0f} s of CPU time"
    )
    sys.exit(ratio > MOST_TIMES or peak > MOST_GIGABYTES)


if __name__ == "__main__":
    main()
