"""A named embedding model, for finding similar texts."""

from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from wfkit._errors import InputError, WfkitError
from wfkit.models.classifiers._encoder import ONNX_FILE, Encoder, Vector
from wfkit.models.classifiers._model_files import ModelFiles, loading, require_embed_extra

_ONNX = ("tokenizer.json", ONNX_FILE)
_SAFETENSORS = ("config.json", "tokenizer.json", "model*.safetensors")
_POOLING = "1_Pooling/config.json"


class Embeddings:
    """The model of this name on the Hugging Face Hub, or in this folder. Threads may share it.

    Its weights are loaded for the first text. A pickled copy holds none, and loads its own.
    """

    def __init__(self, name: str) -> None:
        self.name = name.removeprefix("embed:")
        self._spec = f"embed:{self.name}"
        require_embed_extra(self._spec)
        self._files = ModelFiles(self._spec, self.name)
        self._encoder: Encoder | None = None
        self._lock = Lock()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_encoder": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=Lock())

    def of(self, text: str) -> Vector:
        """A vector of length 1, or of zeros if the text is outside the model's vocabulary."""
        encoder = self.encoder()
        tokens = encoder.tokens(text)
        return encoder.vector(tokens) if tokens else np.zeros(encoder.size)

    def encoder(self) -> Encoder:
        with self._lock:
            if self._encoder is None:
                with loading(self._spec, "Name a sentence embedding model."):
                    self._encoder = Encoder(self.fetch())
            return self._encoder

    def fetch(self) -> Path:
        """The folder with its files: the ONNX ones if they can be had, and else safetensors."""
        has_torch = all(map(find_spec, ("torch", "transformers")))
        if has_torch and (folder := self._files.on_disk((*_SAFETENSORS, _POOLING))):
            return folder
        try:
            return self._files.fetch(_ONNX, (f"{ONNX_FILE}_data", _POOLING))
        except WfkitError as no_onnx:
            if not has_torch:
                raise InputError(
                    f'{no_onnx} A model with no ONNX file needs "torch" and "transformers". In '
                    "wfkit's clone, run: pip install '.[local]'"
                ) from no_onnx
            try:
                return self._files.fetch(_SAFETENSORS, ("model*.index.json", _POOLING))
            except WfkitError as no_safetensors:
                raise no_onnx from no_safetensors
