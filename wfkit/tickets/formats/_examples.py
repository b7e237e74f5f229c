"""The training examples of other classifiers: Rasa's NLU YAML, and fastText's lines."""

import io
import re
from pathlib import Path
from typing import Any

import pandas as pd

from wfkit._errors import InputError
from wfkit._yaml_file import read_yaml

_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__([^\s,]+)(?: ?,)?")
# [words](entity), [words]{"entity": ...} or [words][{"entity": ...}, ...]
_RASA_ENTITY = re.compile(r"\[([^][]+)\](?:\([^()]+\)|\{[^{}]+\}|\[\{[^][]+\}\])")


def is_fasttext(text: str) -> bool:
    first_line = text[:10_000].lstrip().partition("\n")[0]
    return bool(_FASTTEXT_LABEL.search(first_line))


def read_fasttext(text: str) -> pd.DataFrame:
    """Rows are numbered by line. A line with several labels has a list of them."""
    rows = {}
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.strip():
            labels = sorted(set(_FASTTEXT_LABEL.findall(line)))
            label = labels if len(labels) > 1 else "".join(labels)
            rows[number] = {"text": _FASTTEXT_LABEL.sub("", line).strip(), "label": label}
    return pd.DataFrame(list(rows.values()), index=list(rows), dtype=object)


def read_rasa(path: Path) -> pd.DataFrame:
    """The examples of each intent. Synonyms, patterns and lookup tables are no tickets."""
    document = read_yaml(path, "Rasa's NLU data. Save the examples as CSV").document
    blocks = document.get("nlu") if isinstance(document, dict) else None
    rows = [
        {"text": _RASA_ENTITY.sub(r"\1", example).strip(), "label": block["intent"]}
        for block in (blocks if isinstance(blocks, list) else ())
        if isinstance(block, dict) and "intent" in block
        for example in _examples(block.get("examples"))
    ]
    if not rows:
        raise InputError(
            f'{path.name} is YAML with no intents and examples under "nlu:", as Rasa writes them. '
            "Save the tickets as CSV or JSON. If it is a suite, give it to wfkit eval."
        )
    return pd.DataFrame(rows, index=range(1, len(rows) + 1), dtype=object)


def _examples(examples: Any) -> list[str]:
    if isinstance(examples, list):
        return [str(each.get("text", "") if isinstance(each, dict) else each) for each in examples]
    lines = str(examples or "").split("\n")
    return [line.strip().removeprefix("-") for line in lines if line.strip()]
