"""The Batch API's calls, and the files that let a restart pick up a batch.

A pending batch is `batches/NAME.json` in the cache folder: `format`, `input_file_id`, `batch_id`
(null until the server has given one) and `requests`, which maps each `custom_id` to whether its
logprobs are wanted. A `custom_id` is the reply's digest in the cache.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from wfkit._errors import InputError, ModelError, ModelUnavailable
from wfkit._paths import writable
from wfkit._progress import progress
from wfkit.models._clock import Clock
from wfkit.models._digest import digest
from wfkit.models.cache._replies import batch_folder
from wfkit.models.openai._endpoint import QueueFull
from wfkit.models.openai._model import OpenAIModel
from wfkit.models.wrappers._retry import retrying

_T = TypeVar("_T")
_FORMAT = 1
_ENDED = ("completed", "failed", "expired", "cancelled")
_RETRIES = 6
_FILE_SECONDS = 600.0
_LONGEST_POLL = 60.0
_RECENT_BATCHES = 500


@dataclass
class BatchJob:
    """One pending batch, and the file that remembers it."""

    path: Path
    input_file_id: str
    batch_id: str | None
    requests: dict[str, bool]

    def save(self) -> None:
        fields = {name: value for name, value in vars(self).items() if name != "path"}
        with writable(self.path, "the pending batch") as draft:
            draft.write_text(json.dumps({"format": _FORMAT} | fields), encoding="utf-8")

    def forget(self) -> None:
        self.path.unlink(missing_ok=True)


class BatchJobs:
    """Uploads, starts, awaits and downloads the batches of one model."""

    def __init__(self, model: OpenAIModel, cache: Path) -> None:
        self._model, self._folder = model, batch_folder(cache)
        self._client = model.endpoint.client.with_options(
            timeout=_FILE_SECONDS, default_query=model.settings.get("extra_query")
        )

    def pending(self) -> Iterator[BatchJob]:
        for path in sorted(self._folder.glob("*.json")):
            try:
                fields = json.loads(path.read_bytes())
                if fields["format"] != _FORMAT:
                    raise ValueError
                job = BatchJob(
                    path, fields["input_file_id"], fields["batch_id"], dict(fields["requests"])
                )
            except FileNotFoundError:
                continue
            except (OSError, ValueError, TypeError, KeyError):
                raise InputError(
                    f"{path} should describe a pending batch, but cannot be read. Delete it to "
                    "send its requests again."
                ) from None
            yield job

    def upload(self, lines: bytes, requests: dict[str, bool], clock: Clock) -> BatchJob:
        create = partial(self._client.files.create, file=("wfkit.jsonl", lines), purpose="batch")
        file = self._call(create, clock).id
        name = digest([self._model.endpoint.url, file])[:16]
        job = BatchJob(self._folder / f"{name}.json", file, None, requests)
        job.save()
        return job

    def start(self, job: BatchJob, clock: Clock) -> bool:
        """Make sure that the server has the batch, and say whether it was sent just now."""
        if job.batch_id:
            return False
        sent = False

        def find_or_create() -> Any:
            nonlocal sent
            # It may exist although its id never arrived, after a time-out or a crash.
            for batch in islice(self._client.batches.list(limit=100), _RECENT_BATCHES):
                if batch.input_file_id == job.input_file_id:
                    return batch
            sent = True
            path: Any = self._model.api.path
            return self._client.batches.create(
                input_file_id=job.input_file_id, endpoint=path, completion_window="24h"
            )

        job.batch_id = self._call(find_or_create, clock, job).id
        job.save()
        return sent

    def wait(self, job: BatchJob, clock: Clock) -> Any:
        """The batch, once it has ended."""
        look, pause = partial(self._client.batches.retrieve, str(job.batch_id)), 0.25
        with progress(f"Waiting for {job.batch_id}", len(job.requests)) as step:
            while (batch := self._call(look, clock, job)).status not in _ENDED:
                counts = batch.request_counts
                step.done = (counts.completed or 0) if counts else 0
                clock.sleep(pause)
                pause = min(pause * 1.5, _LONGEST_POLL)
        return batch

    def results(self, job: BatchJob, batch: Any, clock: Clock) -> Iterator[dict[str, Any]]:
        """The lines of the output file and the error file, which come in no order."""
        for file in filter(None, (batch.output_file_id, batch.error_file_id)):
            download = partial(self._client.files.content, file)
            for line in self._call(download, clock, job).content.splitlines():
                with suppress(ValueError, LookupError, TypeError):
                    if (result := json.loads(line))["custom_id"] in job.requests:
                        yield result

    def _call(self, call: Callable[[], _T], clock: Clock, job: BatchJob | None = None) -> _T:
        endpoint = self._model.endpoint

        def attempt() -> _T:
            with endpoint.explained():
                # The client hands a proxy's HTML page over as text, or trips over it.
                with suppress(ValueError, AttributeError):
                    if not isinstance(result := call(), str):
                        return result
                raise ModelError(f"{endpoint.url} sent what is not JSON.", transient=True)

        try:
            return retrying(_RETRIES, clock)(attempt)
        except ModelError as error:
            if isinstance(error, QueueFull):
                raise
            if job is None:
                raise ModelUnavailable(f"The Batch API cannot be used. {error}") from None
            stopped = ModelUnavailable(
                f"Batch {job.batch_id or job.input_file_id} is out of reach. {error} To give it up "
                f"and send its requests again, delete {job.path}."
            )
            stopped._after_replies = job.batch_id is not None
            raise stopped from None
