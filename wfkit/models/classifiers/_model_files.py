"""What `hf:` and `embed:` share: their files and how they read text."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from wfkit._errors import BadSetUp, InputError, ModelUnavailable, WfkitError, listing, require_extra
from wfkit._progress import progress

UNREADABLE = "Most of the ticket is outside the model's vocabulary."


class ModelFiles:
    """A folder, or one revision of a model on the Hugging Face Hub.

    Building it fetches only config.json, so a wrong name is found before any work is done. What
    is on disk is used without asking the Hub for something newer.
    """

    def __init__(self, spec: str, name: str) -> None:
        self._spec, self._name = spec, name
        self._folder = Path(name).expanduser().absolute()
        self._revision: str | None = None
        self.identity: object
        """JSON values that change when the model does."""
        if self._folder.is_dir():
            files = {f.name: f.stat() for f in sorted(self._folder.iterdir()) if f.is_file()}
            stamps = {file: [stat.st_size, stat.st_mtime_ns] for file, stat in files.items()}
            self.identity = [str(self._folder), stamps]
        elif re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name):
            self._revision = self._find_revision()
            self.identity = [name, self._revision]
        else:
            raise InputError(
                f"{spec}: there is no folder {self._folder}. Name a folder, or a model on the "
                "Hugging Face Hub as OWNER/NAME."
            )

    def _find_revision(self) -> str:
        import huggingface_hub as hub

        with self._downloading():
            config = hub.try_to_load_from_cache(self._name, "config.json")
            if not isinstance(config, str):
                # With no network this fails at once, where a download retries for half a minute.
                hub.get_hf_file_metadata(hub.hf_hub_url(self._name, "config.json"))
                config = hub.hf_hub_download(self._name, "config.json")
        return Path(config).parent.name

    def fetch(self, needed: Sequence[str], optional: Sequence[str]) -> Path:
        """The folder with a file for each `needed` pattern, and those `optional` that exist."""
        folder = self._folder if self._revision is None else self._snapshot(needed, optional)
        if missing := _missing(folder, needed):
            raise BadSetUp(
                f"{self._spec} has no {listing(missing)}. Name a model, or a folder, that holds "
                f"{listing(needed)}."
            )
        return folder

    def on_disk(self, needed: Sequence[str]) -> Path | None:
        """The folder, if it has a file for each pattern already."""
        folder = self._folder
        if self._revision is not None:
            from huggingface_hub import try_to_load_from_cache

            config = try_to_load_from_cache(self._name, "config.json", revision=self._revision)
            if not isinstance(config, str):
                return None
            folder = Path(config).parent
        return None if _missing(folder, needed) else folder

    def _snapshot(self, needed: Sequence[str], optional: Sequence[str]) -> Path:
        from huggingface_hub import snapshot_download

        if folder := self.on_disk(needed):
            return folder
        with self._downloading():
            patterns = [*needed, *optional]
            return Path(
                snapshot_download(self._name, revision=self._revision, allow_patterns=patterns)
            )

    @contextmanager
    def _downloading(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # The Hub's errors and its HTTP client's share no base class.
            cause: Any = error.__cause__ if isinstance(error, FileNotFoundError) else error
            if status := getattr(getattr(cause, "response", None), "status_code", None):
                problem = f"the Hugging Face Hub answered {status}"
                if status in (401, 403, 404):
                    raise InputError(
                        f"{self._spec} is no folder, and {problem}. Check the name, and set "
                        "HF_TOKEN if the model is private or gated."
                    ) from error
            else:
                problem = _first_line(cause or error)
            raise ModelUnavailable(
                f"Cannot download {self._spec} ({problem}). Check the name and the network, or "
                "name a folder that holds the model."
            ) from error


def _missing(folder: Path, patterns: Sequence[str]) -> list[str]:
    return [pattern for pattern in patterns if not any(folder.glob(pattern))]


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:200].rstrip(".") or type(error).__name__


@contextmanager
def loading(spec: str, advice: str) -> Iterator[None]:
    """Stop an evaluation with one line if the model cannot be loaded, whatever was raised."""
    try:
        with progress(f"Loading {spec}"):
            yield
    except ModelUnavailable:
        raise
    except WfkitError as error:
        raise BadSetUp(str(error)) from error
    except Exception as error:
        raise BadSetUp(f"Cannot load {spec} ({_first_line(error)}). {advice}") from error


@contextmanager
def hushed(logging: Any) -> Iterator[None]:
    """Keep transformers' progress bar and its advice to model authors out of a user's output."""
    level, had_bar = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if had_bar:
            logging.enable_progress_bar()


def require_embed_extra(feature: str) -> None:
    require_extra(feature, "embed", "onnxruntime", "tokenizers", "huggingface_hub")


def in_words(labels: Iterable[str]) -> dict[str, str]:
    """Each label as a model should read it: "card_arrival" is "card arrival"."""
    words = {label: " ".join(label.replace("_", " ").split()) or label for label in labels}
    return words if len(set(words.values())) == len(words) else {label: label for label in words}


def check_labels(spec: str, tokens: Mapping[str, Sequence[int] | None]) -> None:
    """Refuse labels that the model cannot read (None) or that it reads alike."""
    if unread := [label for label, ids in tokens.items() if not ids]:
        raise BadSetUp(
            f"{spec} cannot read {listing(unread)}: its vocabulary lacks the characters. Use a "
            "model for that language, or reword the labels."
        )
    first: dict[tuple[int, ...], str] = {}
    for label, ids in tokens.items():
        if (twin := first.setdefault(tuple(ids or ()), label)) != label:
            raise BadSetUp(
                f"{spec} cannot tell {listing([twin, label])} apart: they have the same tokens. "
                "Reword one of them, or use another model."
            )


def without_surrogates(text: str) -> str:
    """Half an emoji, left by a cut in some export, would make a tokenizer raise."""
    return text.encode(errors="replace").decode()
