"""`wk.model`: from a spec to a model with its wrappers in place."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from inspect import signature
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from wfkit._errors import InputError, WfkitError, suggestion
from wfkit._paths import cache_folder
from wfkit.models._imports import module_in
from wfkit.models._protocol import Model
from wfkit.models.wrappers._stack import OPTIONS, REMOTE_OPTIONS, WrapperOptions

if TYPE_CHECKING:
    from wfkit.tickets._load import Source

_Cache = str | os.PathLike[str] | bool | None


class ModelKind(NamedTuple):
    """What `wk.model` knows of the specs that begin with one word."""

    builder: str
    """The import path of a class or function. It is imported only when a spec asks for it."""
    argument: str = ""
    """What follows the colon, such as "NAME". It is the builder's first argument."""
    cache: Literal["by default", "on request", "never"] = "never"
    takes: tuple[str, ...] = ()
    """Which of `train`, `price`, `base_url`, `api_key` and the `cache` folder the builder gets."""
    prompted: bool = False
    """Whether it is a language model, which gets `train` as examples in its prompt."""
    on_server: bool = False
    """If so, the builder also gets the `WrapperOptions` and the cache folder, and applies them."""

    @property
    def trainable(self) -> bool:
        return self.prompted or "train" in self.takes


_KINDS = {
    "openai": ModelKind(
        "wfkit.models.openai._build:openai_model",
        argument="NAME",
        cache="by default",
        takes=("base_url", "api_key"),
        prompted=True,
        on_server=True,
    ),
    "baseline": ModelKind("wfkit.models.classifiers._baseline:Baseline", takes=("train", "cache")),
    "keywords": ModelKind("wfkit.models.classifiers._keywords:Keywords"),
    "mock": ModelKind("wfkit.models.mocks._mock_llm:MockLLM", cache="on request", takes=("price",)),
    "mock-agent": ModelKind(
        "wfkit.models.mocks._mock_agent:MockAgent", cache="on request", takes=("price",)
    ),
    "hf": ModelKind(
        "wfkit.models.classifiers._hf:LabelScorer", "NAME", cache="by default", prompted=True
    ),
    "embed": ModelKind("wfkit.models.classifiers._embed:Embedder", "NAME", takes=("train",)),
    "replay": ModelKind("wfkit.models._recording:Recorded", "FILE"),
    "tuned": ModelKind("wfkit.tuning._file:load_tuned", "FILE", takes=("base_url", "api_key")),
}
_USERS_OWN = ModelKind("", cache="on request", takes=("train", "base_url", "api_key"))


def kind_of(spec: str) -> ModelKind:
    """A built-in kind wins over a module of its name."""
    return _KINDS.get(spec.partition(":")[0], _USERS_OWN)


def trainable_kinds() -> list[str]:
    return [word for word, kind in _KINDS.items() if kind.trainable]


def model(
    spec: str | Model,
    base_url: str | None = None,
    api_key: str | None = None,
    cache: _Cache = None,
    train: Source | None = None,
    *,
    import_from: str | os.PathLike[str] = ".",
    **options: Any,
) -> Model:
    """Build a model, with its cache, retries and limits in place.

    `spec` is "openai:NAME", "hf:NAME", "embed:NAME", "replay:FILE", "tuned:FILE", "baseline",
    "keywords", "mock", "mock-agent", or a model of your own: the object, or "MODULE:NAME", which is
    also looked for in the folder `import_from`. `cache` is a folder, or False; by default
    "openai:", "hf:" and a cross-fitted "baseline" use the user's cache folder. "baseline" and
    "embed:" learn from the tickets `train`, and a language model is shown the nearest of them. Any
    model takes `fallback`, `reply`, `requests_per_minute`, `tokens_per_minute`, `daily_cap`,
    `price`, `currency`, `votes` and `actions`. docs/reference/models.md lists every option.
    """
    shared = {name: options.pop(name) for name in OPTIONS if name in options}
    server = {"base_url": base_url, "api_key": api_key}
    if shared.get("fallback") is not None:
        key_env = {"api_key_env": options["api_key_env"]} if "api_key_env" in options else {}
        common = {"cache": cache, "import_from": import_from}
        shared["fallback"] = _fallback(shared["fallback"], common, server | key_env)
    wrappers = WrapperOptions(**shared)
    if isinstance(spec, Model):
        kind, built = _USERS_OWN, _built(spec.name, lambda: spec, options)
        wrappers.train = train if spec.can_write else None
        _warn_if_unused(train, spec.can_write, spec.name)
    else:
        kind = kind_of(str(spec))
        build = _builder(str(spec), kind, Path(import_from))
        _warn_if_unused(train, kind.trainable, spec)
        if kind.prompted or (kind is _USERS_OWN and "train" not in signature(build).parameters):
            wrappers.train, train = train, None
        given = server | {"train": train, "price": wrappers.price}
        given["cache"] = _folder(cache is None or cache) if "cache" in kind.takes else None
        options |= {name: given[name] for name in kind.takes if given[name] is not None}
        if cache is None or kind.cache == "never":
            cache = kind.cache == "by default"
        if kind.on_server:
            return build(wrappers, _folder(cache), **options)
        built = _built(spec, build, options)
    # A user's model may well call a server, so it gets retries unless it has them already.
    remote = kind is _USERS_OWN and not built._traits.retries
    for option in () if remote else shared.keys() & REMOTE_OPTIONS:
        raise InputError(f"{option} is set where a model on a server is built, and not on {spec}.")
    return wrappers.around(built, _folder(cache), remote=remote)


def _warn_if_unused(train: Source | None, is_used: bool, name: str) -> None:
    if train is not None and not is_used:
        warnings.warn(f"{name} learns nothing from train, so it is not used.", stacklevel=3)


def _builder(spec: str, kind: ModelKind, folder: Path) -> Callable[..., Model]:
    _, colon, argument = spec.partition(":")
    if kind is _USERS_OWN:
        if argument:
            return _imported(spec, folder)
    elif kind.argument and argument:
        return partial(resolve_name(kind.builder), argument)
    elif not (kind.argument or colon):
        return partial(resolve_name(kind.builder))
    advice = "" if colon else f' For a model on a server, write "openai:{spec}".'
    raise _no_model(spec, advice)


def _no_model(spec: str, advice: str) -> InputError:
    specs = (f"{word}:{kind.argument}".rstrip(":") for word, kind in _KINDS.items())
    return InputError(f'There is no model "{spec}". {suggestion(spec, specs)}{advice}')


def _imported(spec: str, folder: Path) -> Callable[..., Any]:
    """What builds the model at `MODULE:NAME`, which is an instance, a class or a function."""
    module_name, _, name = spec.rpartition(":")
    try:
        module = module_in(folder, module_name)
    except WfkitError:
        raise
    except Exception as error:
        problem = f"{type(error).__name__}: {error}"
        if isinstance(error, ModuleNotFoundError) and str(error.name) in module_name:
            raise _no_model(
                spec, f" Nor is there a module {module_name} in {folder.absolute()}."
            ) from None
        raise InputError(f'Cannot load the model "{spec}": {problem}') from error
    found = getattr(module, name, None)
    if isinstance(found, Model):
        return lambda: found
    if not callable(found):
        names = [
            key for key, item in vars(module).items() if isinstance(item, Model) or callable(item)
        ]
        raise InputError(f'{module_name} has no model "{name}". {suggestion(name, names)}')
    return partial(found)


def _built(spec: str, build: Callable[..., object], options: dict[str, Any]) -> Model:
    known = signature(build).parameters
    if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in known.values()):
        for name in options.keys() - known.keys():
            hint = suggestion(name, [*known, *OPTIONS])
            raise InputError(f'{spec} has no option "{name}". {hint}')
    try:
        built = build(**options)
    except TypeError as error:
        raise InputError(
            f"Cannot build {spec}: {error}. Check its options. For a function of the text, use "
            "wk.classifier."
        ) from error
    if not isinstance(built, Model):
        raise InputError(f"{spec} returned {built!r:.60}, which is no wk.Model. See wk.classifier.")
    return built


def _fallback(given: object, common: Mapping[str, Any], server: Mapping[str, Any]) -> Model:
    """A bare "openai:NAME" is on the same server. A mapping has `model` and its own options."""
    if isinstance(given, Model):
        return given
    if isinstance(given, str):
        return model(given, **common, **(server if kind_of(given).on_server else {}))
    if isinstance(given, Mapping) and "model" in given:
        options = {**common, **given}
        return model(options.pop("model"), **options)
    raise InputError('fallback is a model, a spec such as "keywords", or {model: SPEC, ...}.')


def _folder(cache: _Cache) -> Path | None:
    if not cache:
        return None
    return cache_folder("replies") if cache is True else Path(cache).expanduser().absolute()
