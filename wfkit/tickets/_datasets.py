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
from wfkit.tickets._remarks import Remarks
from wfkit.tickets.formats._files import read_table

_GITHUB = "https://raw.githubusercontent.com"


def _read_csv(path: Path, split: str) -> pd.DataFrame:
    return read_table(path, Remarks(path.name))


def _read_clinc(path: Path, split: str) -> pd.DataFrame:
    parts = json.loads(path.read_bytes())
    rows = parts[split] + parts[f"oos_{split}"]
    return pd.DataFrame(rows, columns=["text", "label"], index=range(1, len(rows) + 1))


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
    if folder := os.environ.get("WFKIT_DATA_DIR"):
        path = Path(folder, name, Path(file).name)
        if not path.is_file() or sha256(path.read_bytes()).hexdigest() != checksum:
            raise InputError(
                f"{path} is missing, or differs from the published file. Put a copy of "
                f"{url}/{file} there, or unset WFKIT_DATA_DIR to have it downloaded."
            )
        return path
    import pooch

    home = cache_folder("datasets")
    try:
        return Path(pooch.retrieve(f"{url}/{file}", checksum, Path(file).name, home / name))
    except (OSError, ValueError) as error:
        problem = "its checksum is wrong" if type(error) is ValueError else type(error).__name__
        raise InputError(
            f"Cannot download {url}/{file} ({problem}). To work offline, set WFKIT_DATA_DIR to a "
            f"folder that holds {name}/{Path(file).name}."
        ) from error
