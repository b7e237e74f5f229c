"""A named embedding model, for finding similar texts."""

import numpy as np
from numpy.typing import NDArray

from wfkit._errors import require_extra
from wfkit.models.classifiers._embed import NEEDED, OPTIONAL, _Encoder
from wfkit.models.classifiers._model_files import ModelFiles, loading


class Embeddings:
    """The model of this name on the Hugging Face Hub, or in this folder."""

    def __init__(self, name: str) -> None:
        self.name = name.removeprefix("embed:")
        require_extra(f"embed:{self.name}", "embed", "onnxruntime", "tokenizers", "huggingface_hub")
        files = ModelFiles(f"embed:{self.name}", self.name)
        with loading(self.name, "embed takes a sentence embedding model."):
            self._encoder = _Encoder(files.fetch(NEEDED, OPTIONAL))
        self._nothing = np.zeros_like(self._encoder.vector(self._encoder.tokens("a") or []))

    def of(self, text: str) -> NDArray[np.float64]:
        """A vector of length 1, or of zeros if the text is outside the model's vocabulary."""
        tokens = self._encoder.tokens(text)
        return self._encoder.vector(tokens) if tokens else self._nothing
