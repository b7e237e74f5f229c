"""Telling reviewers that a run waits for them."""

import json
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.request import HTTPRedirectHandler, Request, build_opener

from wfkit._errors import InputError
from wfkit.engine.runtime._attempts import with_retries
from wfkit.engine.runtime._environment import Question
from wfkit.engine.runtime._record import RunRecord
from wfkit.engine.runtime._signals import explained
from wfkit.engine.store._values import readable
from wfkit.models._clock import CLOCK

_SECONDS, _RETRIES = 10, 2


def check_address(address: object) -> None:
    # A webhook's address is often its secret, so no message quotes it.
    if not (isinstance(address, str) and address.startswith(("http://", "https://"))):
        raise InputError("notify takes a function, or an address that starts with http(s)://.")


def notify(
    target: Callable[[Question], object] | str, record: RunRecord, questions: Iterable[Question]
) -> None:
    """Each question at least once. One that does not get through is sent at the next resume."""
    for question in questions:
        if not record.was_told(question.id):
            try:
                if callable(target):
                    target(question)
                else:
                    post = partial(_post, target, record.setup.workflow, question)
                    with_retries(post, _RETRIES, CLOCK, question.run_id)
            except Exception as error:
                warnings.warn(
                    f'Nobody was told that run "{question.run_id}" is waiting. {explained(error)}',
                    stacklevel=4,
                )
            else:
                record.add_told(question.id)


class _NoRedirect(HTTPRedirectHandler):
    """It would be followed with a GET that has no body, and so pass for a delivery."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def _post(address: str, workflow: str, question: Question) -> None:
    body = json.dumps({"format": 1, "workflow": workflow} | readable(question)).encode()
    try:
        request = Request(address, body, {"Content-Type": "application/json"})
        build_opener(_NoRedirect).open(request, timeout=_SECONDS).close()
    except HTTPError as error:
        error.close()
        passing = error.code in (408, 429) or error.code >= 500
        raise (ConnectionError if passing else OSError)(f"status {error.code}") from None
    except URLError as error:
        raise ConnectionError(str(error.reason)) from None
    except OSError:
        raise
    except Exception:
        raise InputError("The address is not valid, or its server does not speak HTTP.") from None
