"""An instruction model in this process, which scores each label instead of writing a reply."""

from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from threading import Lock
from time import perf_counter
from typing import Any, NamedTuple

from wfkit._errors import BadSetUp, counted, listing, require_extra
from wfkit.models._protocol import (
    BaseClassifier,
    LabelChoice,
    Prediction,
    Reply,
    Request,
    TicketRef,
    runners_up,
)
from wfkit.models.classifiers._model_files import (
    UNREADABLE,
    ModelFiles,
    check_labels,
    hushed,
    in_words,
    loading,
    without_surrogates,
)

_METHOD = 1
"""Part of the cache key. Raise it when the same prompt would get another reply."""
_PROMPT = "{instructions}\n\nMessage:\n{ticket}\n\nOPTIONS:\n{options}\n\nAnswer with one option."
_TICKET = "\0"  # Holds the ticket's place while the rest of the prompt is encoded.
_LEAST_TICKET_TOKENS = 64
_MOST_TICKET_TOKENS = 1024
_TOKENS_IN_A_BATCH = 4096

NEEDED = ("config.json", "tokenizer.json", "model*.safetensors")
OPTIONAL = ("*_config.json", "special_tokens_map.json", "model*.index.json", "chat_template.*")


class LabelScorer(BaseClassifier):
    """Chooses the likeliest label as the whole answer. Confidence is its share among the labels."""

    def __init__(self, name: str, /) -> None:
        self.name = f"hf:{name}"
        require_extra(self.name, "local", "torch", "transformers", "huggingface_hub")
        self._files = ModelFiles(self.name, name)
        self._notes = (
            f"{self.name} runs locally and scores the labels, so its figures are no guide to a "
            "hosted model that writes its answer.",
        )
        self._network: _Network | None = None
        # One ticket already keeps every core busy, so a second would gain nothing by overlapping.
        self._lock = Lock()

    def _fingerprint(self, request: Request) -> object:
        shape = {"hf": self._files.identity, "method": _METHOD}
        if (choice := request._choice) is None:
            return shape
        prompt = _prompt(choice)
        return shape | {"prompt": prompt, "labels": sorted(choice.labels), "text": choice.text}

    def complete(self, request: Request) -> Reply:
        if request._choice is None:
            return super().complete(request)
        with self._lock:
            self._loaded()  # Before the clock starts: loading is no part of a ticket's latency.
            start = perf_counter()
            return replace(super().complete(request), seconds=perf_counter() - start)

    def _free_reply(self, request: Request) -> None:
        """It costs no money, but a dry run must not take a second for each ticket."""

    def _loaded(self) -> "_Network":
        if self._network is None:
            with loading(self.name, "hf: takes an instruction model that needs no custom code."):
                self._network = _Network(self.name, self._files.fetch(NEEDED, OPTIONAL))
        return self._network

    def _predict(self, choice: LabelChoice, ticket: TicketRef) -> Prediction:
        network, labels = self._loaded(), sorted(choice.labels)
        answers = {label: network.tokens(words) for label, words in in_words(labels).items()}
        check_labels(self.name, answers)
        targets = [answers[label] or [] for label in labels]
        frame = network.frame(_prompt(choice), max(map(len, targets)))
        if frame.room < _LEAST_TICKET_TOKENS:
            raise BadSetUp(
                f"{self.name} reads {network.context:,} tokens, but the instructions and "
                f"{counted(len(labels), 'label')} take {network.context - frame.room:,}, and a "
                f"ticket needs {_LEAST_TICKET_TOKENS}. Use fewer labels, shorter descriptions, "
                "or embed:NAME."
            )
        text = network.tokens(choice.text)
        if text is None:
            return Prediction(None, None, UNREADABLE)
        kept = text[: min(frame.room, _MOST_TICKET_TOKENS)]
        shares = network.shares(frame.before + kept + frame.after, targets)
        best = max(range(len(labels)), key=shares.__getitem__)
        reason = "Likeliest label."
        if shortened := kept != text:
            reason += f" Read the first {len(kept):,} of {len(text):,} tokens."
        others = runners_up(zip(labels, shares, strict=True), labels[best])
        return Prediction(labels[best], round(shares[best], 6), reason, shortened, others)


def _prompt(choice: LabelChoice) -> str:
    """Labels are sorted, so that the order in which they were listed cannot change an answer."""
    labels = choice.labels
    options = "\n".join(
        f"- {words}: {labels[label]}" if labels[label] else f"- {words}"
        for label, words in in_words(sorted(labels)).items()
    )
    parts = {"instructions": choice.instructions, "options": options}
    return _PROMPT.format(ticket=_TICKET, **{k: v.replace(_TICKET, "") for k, v in parts.items()})


def _is_readable(text: str, encoding: Any, unknown: int | None) -> bool:
    """Whether half of the encoded letters and digits, or more, are in the model's vocabulary."""
    known = lost = 0
    for token, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
        letters = sum(map(str.isalnum, text[start:end]))
        known, lost = (known, lost + letters) if token == unknown else (known + letters, lost)
    return known >= lost


class _Frame(NamedTuple):
    """A prompt's tokens on each side of the ticket, and how many more the model can read."""

    before: list[int]
    after: list[int]
    room: int


class _Network:
    """The tokenizer and the weights, of an encoder-decoder or of a chat model."""

    def __init__(self, spec: str, folder: Path) -> None:
        import torch
        import transformers

        safely = {"local_files_only": True, "trust_remote_code": False}
        config = transformers.AutoConfig.from_pretrained(folder, **safely)
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **safely)
        self._is_chat = not config.is_encoder_decoder
        if self._is_chat and not self._tokenizer.chat_template:
            raise BadSetUp(
                f"{spec} is no encoder-decoder and has no chat template. Name an instruction "
                "model, or write embed:NAME for an embedding model."
            )
        kind = "AutoModelForCausalLM" if self._is_chat else "AutoModelForSeq2SeqLM"
        # Half precision is slow on most processors, and too coarse to rank confidences.
        with hushed(transformers.logging):
            self._model, report = getattr(transformers, kind).from_pretrained(
                folder,
                use_safetensors=True,
                dtype=torch.float32,
                output_loading_info=True,
                **safely,
            )
        if missing := sorted(report["missing_keys"]):
            raise BadSetUp(
                f"{spec} has no weights for {listing(missing, 2)}, so it would answer at random. "
                "Name a whole instruction model."
            )
        sizes = (getattr(config, key, None) for key in ("max_position_embeddings", "n_positions"))
        self.context: int = min([self._tokenizer.model_max_length, *filter(None, sizes)])
        ends = [self._model.generation_config.eos_token_id, self._tokenizer.eos_token_id]
        self._ends = sorted({i for e in ends for i in (e if type(e) is list else [e])} - {None})
        added = self._tokenizer.added_tokens_decoder.items()
        self._control = {i for i, token in added if token.special} - {self._tokenizer.unk_token_id}

    def _encode(self, text: str, marked: bool = False) -> Any:
        batch = self._tokenizer(without_surrogates(text), add_special_tokens=marked, verbose=False)
        return batch.encodings[0]

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        """A cluster's worker gets None, and loads its own."""
        return type(None), ()

    def tokens(self, text: str) -> list[int] | None:
        """None if it is unreadable. Control tokens are dropped, so a ticket cannot end its turn."""
        encoding = self._encode(text)
        if not _is_readable(text, encoding, self._tokenizer.unk_token_id):
            return None
        return [token for token in encoding.ids if token not in self._control]

    def frame(self, prompt: str, longest_answer: int) -> _Frame:
        if self._is_chat:
            prompt = self._tokenizer.apply_chat_template(
                [{"role": "user", "content": prompt}],
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=False,
            )
        before, after = (self._encode(part).ids for part in prompt.split(_TICKET))
        if self._is_chat:
            return _Frame(before, after, self.context - len(before + after) - longest_answer)
        # An encoder's input is wrapped in marks, such as an end token, that no template adds.
        sample = self._encode("a", marked=True)
        start = sample.special_tokens_mask.index(0)
        end = start + sample.special_tokens_mask.count(0)
        before, after = sample.ids[:start] + before, after + sample.ids[end:]
        return _Frame(before, after, self.context - len(before + after))

    def shares(self, prompt: list[int], answers: list[list[int]]) -> list[float]:
        """The probability of each answer and then the end of the reply, normalised over them."""
        import torch

        with torch.inference_mode():
            ids = torch.tensor([prompt])
            if self._is_chat:
                read = self._model(ids, use_cache=True, logits_to_keep=1)
            else:
                start = torch.tensor([[self._model.generation_config.decoder_start_token_id]])
                read = self._model(ids, decoder_input_ids=start, use_cache=True)
            size = max(1, _TOKENS_IN_A_BATCH // len(prompt))
            batches = (answers[i : i + size] for i in range(0, len(answers), size))
            scores = [score for batch in batches for score in self._continued(read, batch)]
            return [float(share) for share in torch.tensor(scores, dtype=torch.float64).softmax(0)]

    def _continued(self, read: Any, answers: list[list[int]]) -> list[float]:
        """Each answer's log probability, going on from copies of the prompt's attention cache."""
        import torch

        cache = deepcopy(read.cache)
        cache.reorder_cache(torch.zeros(len(answers), dtype=torch.long))
        # Padding comes after an answer, where causal attention keeps it from mattering.
        ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(a) for a in answers], batch_first=True)
        inputs = {"input_ids": ids}
        if not self._is_chat:
            encoded = read.encoder_last_hidden_state.expand(len(answers), -1, -1)
            inputs = {"decoder_input_ids": ids, "encoder_outputs": (encoded,)}
        first = read.logits[0, -1].log_softmax(-1)
        rest = self._model(**inputs, cache=cache, use_cache=True).logits.log_softmax(-1)
        return [
            float(
                first[answer[0]]
                + sum(steps[i, token] for i, token in enumerate(answer[1:]))
                + steps[len(answer) - 1, self._ends].logsumexp(0)
            )
            for answer, steps in zip(answers, rest, strict=True)
        ]
