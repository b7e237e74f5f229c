"""Download local models without loading them, so that a test or a timed run needs no network.

Usage: python evals/setup/fetch_models.py hf:NAME embed:NAME ...
"""

import sys

from wfkit._errors import WfkitError
from wfkit.models.classifiers import _hf
from wfkit.models.classifiers._embeddings import Embeddings
from wfkit.models.classifiers._model_files import ModelFiles


def main(specs: list[str]) -> None:
    for spec in specs:
        kind, _, name = spec.partition(":")
        try:
            if kind == "embed":
                Embeddings(name).fetch()
            else:
                ModelFiles(spec, name).fetch(_hf.NEEDED, _hf.OPTIONAL)
        except WfkitError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main(sys.argv[1:])
