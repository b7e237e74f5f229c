"""`wk.model`: from a spec to a model with its wrappers in place."""

from __future__ import annotations

import inspect
import os
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wfkit._errors import InputError, suggestion
from wfkit._places import cache_folder
from wfkit.models._prices import listed_price
from wfkit.models._protocol import Model
from wfkit.models.wrappers._stack import OPTIONS, REMOTE_OPTIONS, WrapperOptions

if TYPE_CHECKING:
    from wfkit.tickets._load import Source

_SPECS = (
    "openai:NAME",
    "baseline",
    "keywords",
    "mock",
    "mock-agent",
    "hf:NAME",
    "embed:NAME",
    "replay:FILE",
)
TRAINED = ("baseline", "embed")
"""The kinds of model that take `train`."""
_Cache = str | os.PathLike[str] | bool | None


def model(
    spec: str | Model,
    base_url: str | None = None,
    api_key: str | None = None,
    cache: _Cache = None,
    train: Source | None = None,
    **options: Any,
) -> Model:
    """Build a model, with its cache, retries and limits in place.

    `spec` is "openai:NAME", "hf:NAME", "embed:NAME", "replay:FILE", "baseline", "keywords", "mock",
    "mock-agent" or a model of your own. `cache` is a folder, or False; by default "openai:" and
    "hf:" use the user's cache folder. `train` holds the examples for "baseline" and "embed:". Any
    model takes `fallback`, `requests_per_minute`, `tokens_per_minute`, `daily_cap`, `price`,
    `currency`, `votes` and `actions`. docs/models.md lists every option.
    """
    shared = {name: options.pop(name) for name in OPTIONS if name in options}
    if shared.get("fallback") is not None:
        server = {"base_url": base_url, "api_key": api_key}
        if "api_key_env" in options:
            server["api_key_env"] = options["api_key_env"]
        shared["fallback"] = _fallback(shared["fallback"], cache, server)
    stack = WrapperOptions(**shared)
    kind, _, name = str(spec).partition(":")
    remote = not spec._traits.retries if isinstance(spec, Model) else kind == "openai"
    for option in () if remote else shared.keys() & REMOTE_OPTIONS:
        raise InputError(f"{option} is set where a model on a server is built, and not on {spec}.")
    if isinstance(spec, Model):
        return stack.around(_built(spec.name, lambda: spec, options), _folder(cache), remote=remote)
    if kind == "openai" and name:
        folder = _folder(True if cache is None else cache)
        return _openai(name, stack, folder, base_url=base_url, api_key=api_key, **options)
    if kind in TRAINED:
        options["train"] = train
    if spec in ("mock", "mock-agent") and stack.price is not None:
        options["price"] = stack.price
    local = _built(spec, _builder(spec), options)
    # The others answer faster than a cache could.
    folder = _folder(
        {"mock": cache, "mock-agent": cache, "hf": True if cache is None else cache}.get(kind)
    )
    return stack.around(local, folder, remote=False)


def _builder(spec: str) -> Callable[..., Model]:
    match str(spec).partition(":"):
        case "mock", "", "":
            from wfkit.models.mocks._mock_llm import MockLLM

            return MockLLM
        case "mock-agent", "", "":
            from wfkit.models.mocks._mock_agent import MockAgent

            return MockAgent
        case "keywords", "", "":
            from wfkit.models.classifiers._keywords import Keywords

            return Keywords
        case "baseline", "", "":
            from wfkit.models.classifiers._baseline import Baseline

            return Baseline
        case "hf", _, name if name:
            from wfkit.models.classifiers._hf import LabelScorer

            return partial(LabelScorer, name)
        case "embed", _, name if name:
            from wfkit.models.classifiers._embed import Embedder

            return partial(Embedder, name)
        case "replay", _, file if file:
            from wfkit.models._recording import Recorded

            return partial(Recorded, file)
    hint = "" if ":" in str(spec) else f' For a model on a server, write "openai:{spec}".'
    raise InputError(f'There is no model "{spec}". {suggestion(spec, _SPECS)}{hint}')


def _built(spec: str, build: Callable[..., Model], options: dict[str, Any]) -> Model:
    known = inspect.signature(build).parameters
    for name in options.keys() - known.keys():
        raise InputError(f'{spec} has no option "{name}". {suggestion(name, [*known, *OPTIONS])}')
    return build(**options)


def _openai(
    name: str, stack: WrapperOptions, cache: Path | None, /, *, batch: bool = False, **options: Any
) -> Model:
    from wfkit.models.cache._pending import pending_batches
    from wfkit.models.openai._model import OpenAIModel

    provider = OpenAIModel(name, OPTIONS, **options)
    batched = None
    if not isinstance(batch, bool):
        raise InputError(f"batch is true or false, not {batch!r:.20}.")
    if batch:
        from wfkit.models.cache._replies import ReplyCache
        from wfkit.models.openai._batched import Batchable

        if cache is None:
            raise InputError("A batch's replies arrive in the cache, so batch needs one.")
        if stack.daily_cap is not None:
            raise InputError("A batch would pass daily_cap by. Leave one out, or give a budget.")
        batched = partial(
            Batchable, provider=provider, replies=ReplyCache(cache), retries=stack.retries
        )
    elif cache and pending_batches(cache):
        warnings.warn(
            f"A batch is pending in {cache}. Run its evaluation with --batch or batch=True, or "
            "its replies are paid for twice.",
            stacklevel=3,
        )
    listed = partial(listed_price, name, provider.endpoint.url)
    return stack.around(provider, cache, remote=True, listed_price=listed, batched=batched)


def _fallback(given: object, cache: _Cache, server: Mapping[str, Any]) -> Model:
    """A bare "openai:NAME" is on the same server. A mapping has `model` and its own options."""
    if isinstance(given, Model):
        return given
    if isinstance(given, str):
        return model(given, cache=cache, **(server if given.startswith("openai:") else {}))
    if isinstance(given, Mapping) and "model" in given:
        options = {"cache": cache, **given}
        return model(options.pop("model"), **options)
    raise InputError('fallback is a model, a spec such as "keywords", or {model: SPEC, ...}.')


def _folder(cache: _Cache) -> Path | None:
    if not cache:
        return None
    return cache_folder("replies") if cache is True else Path(cache).expanduser().absolute()
