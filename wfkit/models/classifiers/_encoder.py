"""A sentence embedding model's tokenizer and network, on onnxruntime or on transformers."""

import json
import unicodedata
from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wfkit._errors import InputError, listing
from wfkit.models.classifiers._model_files import hushed, without_surrogates

Vector = NDArray[np.float64]
ONNX_FILE = "onnx/model.onnx"
MOST_TOKENS = 256
_TRUNCATION = {
    "max_length": MOST_TOKENS,
    "direction": "Right",
    "strategy": "LongestFirst",
    "stride": 0,
}


class Encoder:
    """Text to tokens, and tokens to a vector of length 1."""

    def __init__(self, folder: Path) -> None:
        from tokenizers import Tokenizer

        # Set in the definition, since tokenizers 1.0 has other methods for it than 0.x.
        definition = json.loads((folder / "tokenizer.json").read_bytes())
        tokenizer = Tokenizer.from_str(
            json.dumps(definition | {"padding": None, "truncation": _TRUNCATION})
        )
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        vocabulary = definition["model"]
        self._unknown = vocabulary.get("unk_id")
        if vocabulary.get("unk_token"):
            self._unknown = self._tokenizer.token_to_id(vocabulary["unk_token"])
        self._pooled = _pooled_tokens(folder / "1_Pooling" / "config.json")
        has_onnx = (folder / ONNX_FILE).is_file()
        self._network = _OnnxNetwork(folder) if has_onnx else _TorchNetwork(folder)
        self.size = len(self.vector(self._encode("a")))  # Another kind of model fails here.

    def tokens(self, text: str) -> list[int] | None:
        """None if over half of the letters and digits that it reads are outside its vocabulary."""
        text = without_surrogates(text)
        ids = self._encode(text)
        if self._unknown not in ids:
            return ids
        if len(ids) == MOST_TOKENS:
            read = bisect_left(
                range(len(text)), MOST_TOKENS, key=lambda end: len(self._encode(text[:end]))
            )
            text = text[:read]
        known = self._tokenizer.decode(
            [token for token in ids if token != self._unknown], skip_special_tokens=True
        )
        return ids if 2 * _letters(known) >= _letters(text) else None

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text).ids)

    def vector(self, tokens: Sequence[int]) -> Vector:
        """One text at a time: in a batch, its neighbours' lengths would change its rounding."""
        states = np.atleast_2d(self._network.states(np.array([tokens], dtype=np.int64))[0])
        return unit(states[self._pooled].mean(axis=0, dtype=np.float64))


class _OnnxNetwork:
    """Gives each token's last hidden state, from the ONNX file."""

    def __init__(self, folder: Path) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        # Idle threads that spin would take the cores from the rest of the workflow.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(
            folder / ONNX_FILE, options, providers=["CPUExecutionProvider"]
        )

    def states(self, ids: NDArray[np.int64]) -> Any:
        known = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        feed = {port.name: known[port.name] for port in self._session.get_inputs()}
        return self._session.run(None, feed)[0]


class _TorchNetwork:
    """Gives each token's last hidden state, from safetensors."""

    def __init__(self, folder: Path) -> None:
        import torch
        import transformers

        with hushed(transformers.logging):
            self._model, report = transformers.AutoModel.from_pretrained(
                folder,
                use_safetensors=True,
                dtype=torch.float32,
                output_loading_info=True,
                local_files_only=True,
                trust_remote_code=False,
            )
        # Many sentence models leave out the pooler, whose output is not used.
        if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
            raise InputError(
                f"{folder} has no weights for {listing(missing, 2)}, so its vectors would be "
                "random. Name a whole sentence embedding model."
            )

    def states(self, ids: NDArray[np.int64]) -> Any:
        import torch

        with torch.inference_mode():
            return self._model(input_ids=torch.from_numpy(ids)).last_hidden_state.numpy()


def _pooled_tokens(config: Path) -> slice:
    """The tokens whose states are averaged. sentence-transformers has two ways to say which."""
    modes = json.loads(config.read_bytes()) if config.is_file() else {}
    if modes.get("pooling_mode_cls_token") or modes.get("pooling_mode") == "cls":
        return slice(1)
    if modes.get("pooling_mode_lasttoken") or modes.get("pooling_mode") == "lasttoken":
        return slice(-1, None)
    return slice(None)


def _letters(text: str) -> int:
    return sum(map(str.isalnum, unicodedata.normalize("NFKC", text)))


def unit(vector: Vector) -> Vector:
    return vector / float(np.linalg.norm(vector))
