"""Tuning the fields beside the label. Each is a question of its own, under one threshold."""

import json
from collections.abc import Mapping

import numpy as np
import pandas as pd

from wfkit._errors import InputError
from wfkit.models._label_prompt import label_prompt
from wfkit.models.fields._field import TicketField
from wfkit.models.fields._prompt import FIELD_INSTRUCTIONS
from wfkit.models.fields._truths import true_values
from wfkit.tuning._forecast import HeldOutAnswers
from wfkit.tuning._learning import Learnt, Setup, learn

_FEWEST_KNOWN = 20


def learn_field(field: TicketField, learning: pd.DataFrame, setup: Setup) -> Learnt:
    """From the tickets on which it is known. Each set of tags that occurs is one class."""
    truths = true_values(learning, field)
    if field.kind == "tags":
        classes = ["" if tags is None else json.dumps(tags, ensure_ascii=False) for tags in truths]
        values = dict.fromkeys(sorted(set(classes) - {""}), "")
    else:
        classes, values = [str(truth or "") for truth in truths], dict(field.values)
    known = learning.assign(label=classes)
    known = known[known["label"].isin(values)]
    if known["compared"].sum() < _FEWEST_KNOWN or known["label"].nunique() < 2:
        raise InputError(
            f'The field "{field.name}" is known on {len(known):,} of the learning tickets. Tuning '
            f"it takes {_FEWEST_KNOWN} or more, with two different values."
        )
    question = label_prompt(values, FIELD_INSTRUCTIONS.format(name=field.name))
    return learn(known, question, setup, field.name)


def joined(label: HeldOutAnswers, fields: Mapping[str, HeldOutAnswers]) -> HeldOutAnswers:
    """A ticket is as sure as its least sure answer, as far as its fields are known."""
    confidence, fields_right = np.nan_to_num(label.confidence), {}
    for name, answers in fields.items():
        known = pd.DataFrame(
            {"confidence": np.nan_to_num(answers.confidence), "right": answers.right("label")},
            answers.places,
        )
        own = known.astype(float).reindex(label.places, fill_value=1.0)
        confidence = np.minimum(confidence, own["confidence"].to_numpy(float))
        fields_right[name] = own["right"].to_numpy(bool)
    return label._replace(confidence=confidence, fields_right=fields_right)
