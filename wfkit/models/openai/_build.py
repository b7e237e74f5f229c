"""An "openai:" model with its wrappers, its listed price and its batches."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any

from wfkit._errors import InputError
from wfkit.models._prices import listed_price
from wfkit.models._protocol import Model
from wfkit.models.cache._replies import ReplyCache, pending_batches
from wfkit.models.openai._batched import Batchable
from wfkit.models.openai._model import OpenAIModel
from wfkit.models.wrappers._stack import WrapperOptions


def openai_model(
    name: str,
    wrappers: WrapperOptions,
    cache: Path | None,
    /,
    *,
    batch: bool = False,
    **options: Any,
) -> Model:
    provider = OpenAIModel(name, **options)
    batched = None
    if not isinstance(batch, bool):
        raise InputError(f"batch is true or false, not {batch!r:.20}.")
    if batch:
        if cache is None:
            raise InputError("A batch's replies arrive in the cache, so batch needs one.")
        if wrappers.daily_cap is not None:
            raise InputError("A batch would pass daily_cap by. Leave one out, or give a budget.")
        batched = partial(
            Batchable, provider=provider, replies=ReplyCache(cache), retries=wrappers.retries
        )
    elif cache and pending_batches(cache):
        warnings.warn(
            f"A batch is pending in {cache}. Run its evaluation with --batch or batch=True, or "
            "its replies are paid for twice.",
            stacklevel=3,
        )
    listed = partial(listed_price, name, provider.endpoint.url)
    return wrappers.around(provider, cache, remote=True, listed_price=listed, batched=batched)
