"""What a scikit-learn user would write in place of `wfkit eval`, for eval_speed.py to time.

It has the baseline's features and its SVM, with the tolerance that makes that one quick, and one
cheap curve for a confidence. Usage: python five_fold_script.py FILE TEXT LABEL OUT.csv
"""

import sys

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC


def main(file: str, text: str, label: str, out: str) -> None:
    tickets = pd.read_csv(file).dropna(subset=[text, label])
    names, truths = np.unique(tickets[label].tolist(), return_inverse=True)
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 4), sublinear_tf=True)
    pipeline = make_pipeline(make_union(words, characters), LinearSVC(tol=1e-2, random_state=0))
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    texts = tickets[text].tolist()
    margins = cross_val_predict(pipeline, texts, truths, cv=folds, method="decision_function")
    best = margins.argmax(axis=1)
    top_two, correct = np.sort(margins, axis=1)[:, -2:], best == truths
    chances = cross_val_predict(LogisticRegression(), top_two, correct, method="predict_proba")
    found = {"predicted": names[best], "correct": correct, "confidence": chances[:, 1]}
    pd.DataFrame(found).to_csv(out, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
