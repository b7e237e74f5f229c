"""Download local models without loading them, so that a test or a timed run needs no network.

Usage: python evals/setup/fetch_models.py hf:NAME embed:NAME ...
"""

import sys

from wfkit._errors import WfkitError
from wfkit.models.classifiers import _embed, _hf
from wfkit.models.classifiers._model_files import ModelFiles

FILES = {"hf": (_hf.NEEDED, _hf.OPTIONAL), "embed": (_embed.NEEDED, _embed.OPTIONAL)}


def main(specs: list[str]) -> None:
    for spec in specs:
        kind, _, name = spec.partition(":")
        try:
            ModelFiles(spec, name).fetch(*FILES[kind])
        except WfkitError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main(sys.argv[1:])
