"""The wrapper that answers from the cache."""

import logging
from dataclasses import replace

from wfkit._errors import ModelUnavailable
from wfkit.models._digest import digest
from wfkit.models._protocol import BaseWrapper, Model, Reply, Request
from wfkit.models.cache._locks import claim
from wfkit.models.cache._replies import ReplyCache


class Cached(BaseWrapper):
    """Answers from the cache, and stores each reply that it had to ask for."""

    def __init__(self, inner: Model, replies: ReplyCache) -> None:
        super().__init__(inner, caches=True)
        self._replies = replies
        self._warned = False
        self._scope = inner._cache_scope()
        if self._scope:
            logging.getLogger("wfkit").warning(
                "%r has no name of its own, so its cached replies will not be found again. Give "
                "it a name that no other model has.",
                inner,
            )

    def _key(self, request: Request) -> str:
        fingerprint = self._fingerprint(request)
        return digest([self._scope, fingerprint] if self._scope else fingerprint)

    def complete(self, request: Request) -> Reply:
        key, note = self._key(request), ""
        if stored := self._usable(self._replies.intact(key), request):
            return stored
        with claim(self._replies.folder, key, request._clock):
            try:
                if stored := self._usable(self._replies.get(key), request):
                    return stored
            except ValueError:
                note = "The cached reply was damaged, so it was asked for again."
            reply = self.inner.complete(request)
            try:
                self._replies.put(key, self.name, reply)
            except ModelUnavailable as error:
                # The reply is paid for, so a live run gets it. An evaluation stops.
                return self._unsaved(reply, error)
            return replace(reply, _note=note) if note else reply

    def _free_reply(self, request: Request) -> Reply | None:
        return self._usable(self._replies.intact(self._key(request)), request)

    def _usable(self, stored: Reply | None, request: Request) -> Reply | None:
        """Only a classification has logprobs in its key, so another reply may lack them.

        An entry without `served` is from before they could be asked for, and is not bought again.
        """
        wants_logprobs = self._traits.logprobs and not request.tools
        if stored and wants_logprobs and stored._served and stored.logprobs is None:
            return None
        return stored

    def _unsaved(self, reply: Reply, error: ModelUnavailable) -> Reply:
        if not self._warned:
            self._warned = True
            logging.getLogger("wfkit").warning("Replies are not being saved. %s", error)
        return replace(reply, _failure=error)
