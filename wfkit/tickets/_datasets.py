"""Data sets that load by name, as `NAME` or `NAME:SPLIT`."""

import json
import os
from collections.abc import Callable, Mapping
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from wfkit._errors import InputError, suggestion
from wfkit._paths import BUNDLED_TICKETS, cache_folder
from wfkit.tickets._labels import spelt_as
from wfkit.tickets._remarks import Remarks
from wfkit.tickets.formats._files import read_table

_GITHUB = "https://raw.githubusercontent.com"

_OCATS = "stoyian/OCaTS/26d5acf9298ef0336041b4ab6fada39d23ab5b70/data/raw/banking77/test.csv"
_OCATS_COLUMNS = {
    "gpt4": "gpt-label",
    "gpt4_nonrep": "gpt4-label_nonrep",
    "gpt35": "gpt35-label_rep",
}
_QWEN3 = (
    "KaiquanMah/llm-trust-lens/d182a9b03e76cd8b3684782f37d109b01f068eca/results/"
    "round9-fewshot-nebiusqwen/results_Qwen3-30B-A3B_banking_0_13082.json"
)
_QWEN3_CHECKSUM = "2a788925eeb11812063fd9dda1563999b4d1861363a63ac255cb424aff51c5b0"
_SAVED_AS = {_OCATS: "ocats_test.csv", _QWEN3: "qwen3.json"}
"""The files whose copies do not keep the published name."""


def _read_csv(path: Path, split: str) -> pd.DataFrame:
    return read_table(path, Remarks(path.name))


def _read_clinc(path: Path, split: str) -> pd.DataFrame:
    parts = json.loads(path.read_bytes())
    rows = parts[split] + parts[f"oos_{split}"]
    return pd.DataFrame(rows, columns=["text", "label"], index=range(1, len(rows) + 1))


def _read_recorded_answers(path: Path, split: str) -> pd.DataFrame:
    """BANKING77's test tickets, with a column for each model's answers."""
    tickets, numbered = read_dataset("banking77"), _read_csv(path, split)
    # Its rows are in the same order, with labels as numbers. One more number means no label.
    names = dict(zip(numbered["label"], tickets["category"], strict=True))
    for column, published in _OCATS_COLUMNS.items():
        tickets[column] = [names.get(number, "") for number in numbered[published]]
    records = json.loads(_fetch("banking77-llm", _GITHUB, _QWEN3, _QWEN3_CHECKSUM).read_bytes())
    by_text = {record["text"].strip(): record for record in records if record["split"] == split}
    answers = [by_text[text.strip()] for text in tickets["text"]]
    spelling = spelt_as(names.values(), {answer["predicted"] for answer in answers})
    tickets["qwen3"] = [spelling[answer["predicted"]] for answer in answers]
    tickets["qwen3_confidence"] = [round(answer["confidence"] / 100, 12) for answer in answers]
    return tickets


class DataSet(NamedTuple):
    """A data set that can be loaded by name: its credit, and where its files are."""

    credit: str
    out_of_scope: str | None
    url: str = ""
    files: Mapping[str, tuple[str, str]] = {}
    """For each split, the file's path below `url` and its SHA-256."""
    read: Callable[[Path, str], pd.DataFrame] = _read_csv


DATASETS = {
    "bundled": DataSet("wfkit's bundled tickets are synthetic and model-labelled.", "out_of_scope"),
    "banking77": DataSet(
        "BANKING77 is by PolyAI (Casanueva, Temčinas, Gerz, Henderson and Vulić, 2020), CC BY 4.0.",
        None,
        f"{_GITHUB}/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b",
        {
            "test": (
                "banking_data/test.csv",
                "d12d6e3bc4c3103966ae786dc435913c0c563dfa328f5a3646d0e62cfeeb474d",
            ),
            "train": (
                "banking_data/train.csv",
                "b06e26ac675513959a63135f11b94ea7786ed02da65db93a5650d8838cbc664b",
            ),
        },
    ),
    "banking77-llm": DataSet(
        "BANKING77 is by PolyAI (Casanueva, Temčinas, Gerz, Henderson and Vulić, 2020), CC BY 4.0. "
        "The GPT answers were recorded by Stogiannidis, Vassos, Malakasiotis and Androutsopoulos "
        "(2023), and those of Qwen3 by the LLM Trust Lens project, both under the MIT licence.",
        None,
        _GITHUB,
        {"test": (_OCATS, "a11f6bc990121b19f55b8cba0d0f3dcf54fa8bb962b16ee3b97342b580bf74c3")},
        _read_recorded_answers,
    ),
    "clinc150": DataSet(
        "CLINC150 is by Clinc, Inc. and its crowd workers (Larson et al., 2019), CC BY 3.0.",
        "oos",
        f"{_GITHUB}/clinc/oos-eval/828f8093932c8fe6ca7936c3d2e52903b1c523de",
        dict.fromkeys(
            ("test", "train", "val"),
            (
                "data/data_full.json",
                "36923c3705a59e08fe9c3883d8bc2dd966ef93e22cb78ac41171782a698d56e0",
            ),
        ),
        _read_clinc,
    ),
    "cfpb": DataSet(
        "The complaints are from the Consumer Complaint Database of the US Consumer Financial "
        "Protection Bureau (CC0), labelled by the consumers, in an extract by ZiyuYan9.",
        None,
        f"{_GITHUB}/ZiyuYan9/consumer_complaints/ecece4d9228ad0198cd175e59e355a768ebd385b",
        {
            "test": (
                "complaints_sample.csv",
                "62db0ac12e10f32b77f876283818fe7f6508fed767791d90dda190fd1922878f",
            )
        },
    ),
    "hint3-curekart": DataSet(
        "HINT3 is by Haptik (Arora, Jain, Chaturvedi and Modi, 2020), ODbL 1.0 and DbCL 1.0.",
        "NO_NODES_DETECTED",
        f"{_GITHUB}/hellohaptik/HINT3/99965c892ea9a6801a87083d3861b0b04c91a4e7",
        {
            "test": (
                "dataset/v1/test/curekart_test.csv",
                "19173881f51949b81d06f6df2ce4561fdf42b3bfaaafd47410042e99c59d0cfd",
            ),
            "train": (
                "dataset/v1/train/curekart_train.csv",
                "f5dd24f36db6ee00524a6626200a26855139671c641227dff3adaca0c7ac652a",
            ),
        },
    ),
}


def named_dataset(source: object) -> DataSet | None:
    """The data set that `source` names, unless a file has that name."""
    if not isinstance(source, str) or source.partition(":")[0] not in DATASETS:
        return None
    return None if Path(source).is_file() else DATASETS[source.partition(":")[0]]


def read_dataset(source: str) -> pd.DataFrame:
    if source == "bundled":
        return read_table(BUNDLED_TICKETS, Remarks(source))
    name, _, split = source.partition(":")
    dataset, split = DATASETS[name], split or "test"
    if split not in dataset.files:
        raise InputError(f'{name} has no split "{split}". {suggestion(split, dataset.files)}')
    return dataset.read(_fetch(name, dataset.url, *dataset.files[split]), split)


def _fetch(name: str, url: str, file: str, checksum: str) -> Path:
    saved_as = _SAVED_AS.get(file, Path(file).name)
    if folder := os.environ.get("WFKIT_DATA_DIR"):
        path = Path(folder, name, saved_as)
        if not path.is_file() or sha256(path.read_bytes()).hexdigest() != checksum:
            raise InputError(
                f"{path} is missing, or differs from the published file. Put a copy of "
                f"{url}/{file} there, or unset WFKIT_DATA_DIR to have it downloaded."
            )
        return path
    import pooch

    home = cache_folder("datasets")
    try:
        return Path(pooch.retrieve(f"{url}/{file}", checksum, saved_as, home / name))
    except (OSError, ValueError) as error:
        problem = "its checksum is wrong" if type(error) is ValueError else type(error).__name__
        raise InputError(
            f"Cannot download {url}/{file} ({problem}). To work offline, set WFKIT_DATA_DIR to a "
            f"folder that holds {name}/{saved_as}."
        ) from error
