"""Half price: in an evaluation, each wave of cache misses goes out as one batch."""

from __future__ import annotations

import json
import warnings
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any

from wfkit._errors import BadSetUp, ModelError, ModelUnavailable
from wfkit.models._clock import Clock
from wfkit.models._deferred import Deferred, Receipt
from wfkit.models._digest import digest
from wfkit.models._protocol import BaseWrapper, Model, Reply, Request
from wfkit.models.cache._locks import claim
from wfkit.models.cache._replies import ReplyCache
from wfkit.models.openai._endpoint import Filtered, QueueFull
from wfkit.models.openai._jobs import BatchJob, BatchJobs
from wfkit.models.openai._model import OpenAIModel, refusal
from wfkit.models.openai._tool_names import with_own_names

if TYPE_CHECKING:
    import pandas as pd

MOST_REQUESTS = 50_000
MOST_BYTES = 200_000_000


class Batchable(BaseWrapper):
    """Uses batches in an evaluation, and plain requests in a live run, which cannot wait."""

    def __init__(
        self, inner: Model, provider: OpenAIModel, replies: ReplyCache, retries: int
    ) -> None:
        super().__init__(inner)
        self._parts = provider, replies, retries

    def _for_tickets(self, tickets: pd.DataFrame) -> Model:
        return _Batched(self.inner._for_tickets(tickets), *self._parts)


class _Batched(BaseWrapper):
    """Answers from the cache, and defers each miss to the evaluation's next batch."""

    def __init__(
        self, inner: Model, provider: OpenAIModel, replies: ReplyCache, retries: int
    ) -> None:
        super().__init__(inner, defers=True)
        self._provider, self._replies, self._retries = provider, replies, retries
        self._jobs = BatchJobs(provider, replies.folder)
        self._most = MOST_REQUESTS
        self._fresh: set[str] = set()
        self._tries: Counter[str] = Counter()
        self._failed: dict[str, ModelError] = {}

    def complete(self, request: Request) -> Reply:
        key = digest(self._fingerprint(request))
        if reply := self._free_reply(request):
            # One that this evaluation has just paid for is no saving by the cache.
            return replace(with_own_names(reply, request), cached=key not in self._fresh)
        if key in self._failed:
            raise self._failed[key]
        raise Deferred(key, request, self._send)

    def _send(self, wave: Mapping[str, Request], clock: Clock, receipt: Receipt) -> None:
        """Settle one batch. What it leaves unanswered comes back in the next wave."""
        with claim(self._replies.folder, "batches", clock):
            job = self._pending(wave) or self._upload(wave, clock)
            if job is None:
                return None
            try:
                sent = len(job.requests) if self._jobs.start(job, clock) else 0
            except QueueFull as error:
                return self._halve(job, str(error))
        receipt.sent(sent)
        try:
            batch = self._jobs.wait(job, clock)
        except KeyboardInterrupt:
            goes_on = "goes on at the provider, and will be billed. The same run picks it up."
            warnings.warn(f"Batch {job.batch_id} {goes_on}", stacklevel=1)
            raise
        faults = (batch.errors.data if batch.errors else None) or []
        said = self._provider.endpoint.quote(" ".join(str(fault.message) for fault in faults[:2]))
        if any(fault.code == "token_limit_exceeded" for fault in faults):
            receipt.sent(-sent)  # None of them reached the model.
            return self._halve(job, said)
        with claim(self._replies.folder, "batches", clock):
            self._collect(job, batch, clock, receipt)
        if batch.status == "failed":
            raise BadSetUp(f"Batch {batch.id} was turned down: {said}")
        if batch.status == "cancelled":
            raise ModelUnavailable(f"Batch {batch.id} was cancelled.")
        return None

    def _pending(self, wave: Mapping[str, Request]) -> BatchJob | None:
        return next((job for job in self._jobs.pending() if wave.keys() & job.requests), None)

    def _upload(self, wave: Mapping[str, Request], clock: Clock) -> BatchJob | None:
        """As many of the requests as one file may hold."""
        provider, lines = self._provider, bytearray()
        requests: dict[str, bool] = {}
        for key, request in islice(wave.items(), self._most):
            if self._free_reply(request):  # Another process has got it meanwhile.
                continue
            body = provider.body(request)
            body.pop("extra_query", None)
            body |= body.pop("extra_body", {})
            fields = {"custom_id": key, "method": "POST", "url": provider.api.path, "body": body}
            line = json.dumps(fields).encode() + b"\n"
            if requests and len(lines) + len(line) > MOST_BYTES:
                break
            lines += line
            requests[key] = provider.wants_logprobs(request)
        return self._jobs.upload(bytes(lines), requests, clock) if requests else None

    def _halve(self, job: BatchJob, said: str) -> None:
        job.forget()
        if len(job.requests) == 1:
            raise ModelUnavailable(f"The account's batch queue is full: {said}")
        self._most = len(job.requests) // 2

    def _collect(self, job: BatchJob, batch: Any, clock: Clock, receipt: Receipt) -> None:
        """Fill the cache. Only then is the batch forgotten, so a crash here loses nothing."""
        lost = ModelError(f"Batch {batch.id} ended as {batch.status} without it.", transient=True)
        errors = dict.fromkeys(job.requests, lost)
        for result in self._jobs.results(job, batch, clock):
            key = result["custom_id"]
            try:
                reply = self._read(result, job.requests[key])
            except ModelError as error:
                errors[key] = error
                continue
            # Another process that waited for the same batch may have been first.
            if reply and errors.pop(key, None) and not self._has(key, reply):
                self._replies.put(key, self.name, reply)
                self._fresh.add(key)
                receipt.paid(reply)
        job.forget()
        self._tries.update(list(errors))
        for key, failure in errors.items():
            if isinstance(failure, ModelUnavailable):
                raise failure
            if not failure.transient or self._tries[key] > self._retries:
                failure._sent, self._failed[key] = 0, failure

    def _has(self, key: str, reply: Reply) -> bool:
        """Whether the cache holds as much as this reply does."""
        stored = self._replies.intact(key)
        return stored is not None and (stored.logprobs is not None or reply.logprobs is None)

    def _read(self, result: Mapping[str, Any], logprobs: bool) -> Reply | None:
        """None for a request that was never run, as when the batch expired."""
        provider, response = self._provider, result.get("response")
        if not isinstance(response, dict):
            return None
        status, body = response.get("status_code") or 200, response.get("body")
        if status == 200:
            return provider.read(json.dumps(body).encode(), logprobs)
        detail = (body.get("error") if isinstance(body, dict) else body) or result.get("error")
        error = provider.endpoint.rejection(status, detail, provider.options)
        if isinstance(error, Filtered):
            return refusal(error)
        raise error
