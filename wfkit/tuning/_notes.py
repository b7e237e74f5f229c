"""Advice on embeddings: when they would probably help, and when they could not read the tickets."""

import re

from wfkit.models.classifiers._past_tickets import PastTickets
from wfkit.tickets._duplicates import HAN

_ENGLISH = "Xenova/all-MiniLM-L6-v2"
_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_NOTICEABLE = 0.1
"""A share of the tickets."""


def embedding_notes(past: PastTickets, automated: float | None) -> list[str]:
    if past.embeddings and past.vectors is not None:
        unread = 1 - past.vectors.any(axis=1).mean()
        if unread < _NOTICEABLE:
            return []
        return [
            f"{past.embeddings.name} cannot read {unread:.0%} of the tickets. Try a multilingual "
            f"model, such as {_MULTILINGUAL}."
        ]
    if (automated or 0) > 1 - _NOTICEABLE:
        return []
    chinese = sum(bool(re.search(f"[{HAN}]", text)) for text in past.texts) / len(past.texts)
    name = _MULTILINGUAL if chinese >= _NOTICEABLE else _ENGLISH
    return [f"Embeddings would probably automate more: try `--embed {name}`, or embed= in Python."]
