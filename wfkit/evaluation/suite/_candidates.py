"""From a suite's candidates to their models, and the labels that those may give."""

import pandas as pd

from wfkit._errors import InputError, listing
from wfkit.evaluation.suite._format import Candidate, Suite
from wfkit.models._protocol import Model
from wfkit.models._registry import model
from wfkit.models.classifiers._own import classifier
from wfkit.tickets._cells import Texts, texts
from wfkit.tickets._columns import find_column
from wfkit.tickets._labels import spelt_as
from wfkit.tickets._load import Loaded, load


def build_candidate(
    candidate: Candidate, suite: Suite, loaded: Loaded, tickets: pd.DataFrame, notes: list[str]
) -> tuple[Model, set[str]]:
    """A candidate's model, and the labels that it may give beyond those of the tickets."""
    if candidate.predicted is not None:
        label = column_named(candidate.predicted, loaded, "--predicted")
        scores = candidate.confidence and column_named(candidate.confidence, loaded, "--confidence")
        said = _respelt(texts(tickets[label]).str.strip(), tickets)
        price = (candidate.model_extra or {}).get("price_per_call")
        table = tickets.assign(**{label: said})
        return classifier(table, None, price, predicted=label, confidence=scores), set(said) - {""}
    options = candidate.model_dump(exclude_none=True, exclude={"name", "model", "gates"})
    if candidate.train is None:
        return model(str(candidate.model), **options), set()
    wanted = suite.tickets
    train = load(candidate.train, wanted.for_training())
    notes += train.notes
    rows = train.tickets.assign(label=_respelt(train.tickets["label"], tickets))
    rows = rows[rows["label"].isin(wanted.only)] if wanted.only else rows
    options["train"] = rows
    return model(str(candidate.model), **options), set(rows["label"])


def _respelt(labels: Texts, tickets: pd.DataFrame) -> Texts:
    return labels.map(spelt_as(tickets["label"].unique(), labels.unique()))


def label_menu(
    labels: list[str], described: dict[str, str | None], built: list[tuple[Model, set[str]]]
) -> dict[str, str | None]:
    """Every label that a model may give, spelt as in the tickets, with its description."""
    for llm, known in built:
        if known and labels and known.isdisjoint(labels):
            raise InputError(
                f"{llm.name} gives {listing(sorted(known), 4)}, but the tickets' labels are "
                f"{listing(labels, 4)}. Spell them alike, or name another column."
            )
    menu: dict[str, str | None] = dict.fromkeys(labels)
    others = [*described, *sorted({label for _, known in built for label in known})]
    for label, name in spelt_as(labels, others).items():
        menu[name] = menu.get(name) or described.get(label)
    return menu


def column_named(name: str, loaded: Loaded, flag: str) -> str:
    return loaded.columns[find_column(name, loaded.columns, loaded.name, flag)]
