"""A policy: tuned parameters, with what they were tuned on.

docs/reference/formats.md gives the format.
"""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from math import isfinite
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile, ZipFile, is_zipfile

from wfkit._errors import InputError, check_format, listing
from wfkit._json_values import from_plain, to_plain
from wfkit._paths import writable
from wfkit.models._digest import digest
from wfkit.models._protocol import Identity
from wfkit.tickets._mask import masked_value

_FORMAT = 1
POLICY_MEMBER = "policy.json"
"""The policy's name inside the zip file of a tuned model."""
_KIND = "wfkit policy"
_FEWEST_TO_PIN = 5
_OPTIONAL_KEYS = ("masked", "bounds", "reference", "out_of_scope", "routes", "fields")
_IDENTIFYING = ("workflow", "params", "max_error", "delta", "error", "max_human", "bounds",
                "observed", "_tuned_on")  # fmt: skip


class FirstRequest(NamedTuple):
    """A node's first request in a run, without the ticket."""

    role: str
    labels: list[str] | None
    prompt: list[frozenset[str]]
    """For each message, the hashes that its template may have."""
    fallback: str | None


def first_requests(events: Iterable[tuple[Any, ...]], text: str) -> dict[str, FirstRequest]:
    """Later requests of a node are repairs and rewrites, whose wording depends on replies."""
    asked: dict[str, FirstRequest] = {}
    for kind, node, _, data in events:
        if kind == "llm" and node not in asked:
            contents = (str(message.get("content")) for message in data["messages"])
            prompt = [_templates(content, text) for content in contents]
            labels = data.get("labels")
            asked[node] = FirstRequest(
                data["role"], labels and sorted(labels), prompt, data.get("fallback")
            )
    return asked


def _templates(content: str, text: str) -> frozenset[str]:
    """Where a short ticket stands is unclear, since "refund" may be in the instructions too."""
    if content.endswith(text):
        return frozenset([_hash(content.removesuffix(text))])
    cuts = (
        content.replace(text, ""),
        *map("".join, (content.split(text, 1), content.rsplit(text, 1))),
    )
    return frozenset(map(_hash, {content, *cuts}))


@lru_cache(maxsize=256)
def _hash(text: str) -> str:
    return digest(text)[:12]


def steady_parts(
    runs: Iterable[Mapping[str, FirstRequest]], models: Mapping[str, Identity]
) -> dict[str, dict[str, Any]]:
    """For each node, its model and all that was the same in every request that it made."""
    common: dict[str, FirstRequest] = {}
    roles: dict[str, Counter[str]] = {}
    for run in runs:
        for node, asked in run.items():
            roles.setdefault(node, Counter())[asked.role] += 1
            role, labels, prompt, _ = common.get(node, asked)
            prompt = [ours & its for ours, its in zip(prompt, asked.prompt, strict=False)]
            common[node] = FirstRequest(
                role, labels if labels == asked.labels else None, prompt, None
            )
    parts = {}
    for node, (_, labels, prompt, _) in sorted(common.items()):
        enough = roles[node].total() >= _FEWEST_TO_PIN
        parts[node] = {
            "models": sorted({models[role] for role in roles[node]}, key=str),
            "labels": labels if enough else None,
            "prompt": [min(hashes, default=None) if enough else None for hashes in prompt],
        }
    return parts


@dataclass(frozen=True)
class Policy:
    """Parameters to ship. `Recommendation.save` writes one, and `flow.with_policy` loads it."""

    workflow: str
    params: Mapping[str, Any]
    certified: bool
    advice: str
    """The recommendation, in a sentence."""
    max_error: float | None
    delta: float
    error: str
    """What counts as wrong: the "label", the "route", "all_fields", a field or a scorer."""
    max_human: float | None
    observed: Mapping[str, Any]
    """`n`, `auto_rate` and `auto_error` on the tickets that it was tested on."""
    simulated: bool
    _tuned_on: Mapping[str, Mapping[str, Any]] = field(repr=False)
    masked: tuple[str, ...] = ()
    """The keys of the state that were masked when it was tuned. A live run masks them too."""
    bounds: tuple[Mapping[str, Any], ...] = ()
    """What else it promises at the same `delta`, each with a `kind`, a `name` and a `limit`.

    "miss" limits the share of a label's tickets that are automated to another label, and "arrival"
    the share of a route's automatic tickets that belong elsewhere.
    """
    _reference: Mapping[str, Any] | None = field(default=None, repr=False)
    """Of the tested tickets: the count of each predicted label, and the confidences' quantiles."""
    out_of_scope: str | None = None
    """A run that predicts this label does not count as automatic."""
    routes: Mapping[str, str] | None = None
    """The table by which routes were judged, if it is not the workflow's own."""
    fields: tuple[str, ...] = ()
    """The keys of the state that were predicted besides the label."""

    @classmethod
    def _of(cls, given: Policy | str | os.PathLike[str]) -> Policy:
        if not isinstance(given, Policy | str | os.PathLike):
            raise InputError(
                "The policy is a saved one's path, or a recommendation's .policy, not a "
                f"{type(given).__name__}."
            )
        return given if isinstance(given, Policy) else cls.load(given)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Policy:
        """The policy in a file."""
        file = Path(path).expanduser()
        try:
            stored = from_plain(json.loads(_read(file)))
            version = stored.pop("format") if stored.pop("kind") == _KIND else None
            if version == _FORMAT:
                if not stored["params"]:
                    raise ValueError
                tuned_on = {
                    node: {
                        "models": [Identity(*model) for model in parts["models"]],
                        "labels": parts["labels"] and list(map(str, parts["labels"])),
                        "prompt": list(parts["prompt"]),
                    }
                    for node, parts in stored.pop("tuned_on").items()
                }
                stored["masked"] = tuple(map(str, stored.get("masked", ())))
                stored["bounds"] = tuple(map(dict, stored.get("bounds", ())))
                stored["fields"] = tuple(map(str, stored.get("fields", ())))
                stored["routes"] = dict(stored.get("routes", {})) or None
                stored["_reference"] = dict(stored.pop("reference", {})) or None
                return cls(**stored | {"params": dict(stored["params"])}, _tuned_on=tuned_on)
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"Cannot read the policy {path}: {error.strerror}.") from None
        except json.JSONDecodeError as error:
            raise InputError(f"{file.name}, line {error.lineno}, is not valid JSON.") from None
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError, BadZipFile):
            version = None
        if version is not None:
            check_format(file.name, version, _FORMAT)
        raise InputError(
            f"{file.name} is no policy, or is damaged. Make one with sweep.recommend().save(FILE)."
        )

    def _save(self, path: str | os.PathLike[str]) -> None:
        content = self._as_bytes()
        with writable(path, "the policy") as draft:
            draft.write_bytes(content)

    def _as_bytes(self) -> bytes:
        for name, value in self.params.items():
            if from_plain(to_plain(value)) != value:
                raise InputError(
                    f'A policy holds text, numbers, lists and dicts, but parameter "{name}" is a '
                    f"{type(value).__name__}."
                )
        fields = {key.lstrip("_"): value for key, value in asdict(self).items()}
        # An older wfkit refuses a policy with keys that it does not know, so empty ones stay out.
        fields = {k: v for k, v in fields.items() if v or k not in _OPTIONAL_KEYS}
        document = to_plain({"format": _FORMAT, "kind": _KIND} | fields)
        text = json.dumps(document, ensure_ascii=False, indent=1) + "\n"
        return text.encode(errors="backslashreplace")

    def _fingerprint(self) -> str:
        """What a store knows it by. It is the same after saving and loading, in every version."""
        return digest(to_plain({name: getattr(self, name) for name in _IDENTIFYING}))[:16]

    def _judged_fields(self) -> list[str]:
        """The fields, besides the label, whose true values tell whether a run was wrong."""
        if self.error == "all_fields":
            return list(self.fields)
        # Without a list of fields, only a run's state can tell a field's name from a scorer's.
        may_be_field = self.error in self.fields or not self.fields
        return [self.error] if may_be_field and self.error not in ("label", "route") else []

    def _mask(self, state: Mapping[str, Any]) -> dict[str, Any]:
        return {k: masked_value(v) if k in self.masked else v for k, v in state.items()}

    def _differences(
        self, requests: Mapping[str, FirstRequest], models: Mapping[str, Identity]
    ) -> Iterator[str]:
        """How a run departs from the tuning, each in a sentence."""
        for node, asked in requests.items():
            if tuned := self._tuned_on.get(node):
                used = Identity(asked.fallback) if asked.fallback else models[asked.role]
                for change in _changes(tuned, asked, used):
                    yield f'Node "{node}" {change}, so the policy\'s figures may not hold.'
            else:
                yield f'Node "{node}" asks a model, which it never did when the policy was tuned.'

    def _check_against(self, defaults: Mapping[str, Any]) -> None:
        """A slip in an edited file would else fail every live run, or send all to people."""
        for name, value in self.params.items():
            parts = value.values() if isinstance(value, Mapping) else [value]
            if type(defaults.get(name)) is float and not all(
                isinstance(part, Real) and (isfinite(part) or part == defaults[name])
                for part in parts
            ):
                raise InputError(f'The policy gives "{name}" as {value!r:.60}, not as a number.')


def _read(file: Path) -> bytes:
    if not is_zipfile(file):
        return file.read_bytes()
    with ZipFile(file) as archive:
        if POLICY_MEMBER not in archive.namelist():
            raise InputError(f"{file.name} holds no policy: no threshold was certified for it.")
        return archive.read(POLICY_MEMBER)


def _changes(tuned: Mapping[str, Any], asked: FirstRequest, used: Identity) -> Iterator[str]:
    namesakes = [model for model in tuned["models"] if model.name == used.name]
    if not namesakes:
        names = listing(model.name for model in tuned["models"])
        yield f"was tuned on {names} and now uses {listing([used.name])}"
    elif used.settings and not any(m.settings in (None, used.settings) for m in namesakes):
        yield f"uses {used.name} with other settings, training or server than it was tuned on"
    if tuned["labels"] is not None and tuned["labels"] != asked.labels:
        before, now = set(tuned["labels"]), set(asked.labels or ())
        parts = [("gained", now - before), ("lost", before - now)]
        changes = (f"{verb} {listing(sorted(labels))}" for verb, labels in parts if labels)
        yield f"has other labels than it was tuned on (it {' and '.join(changes)})"
    elif any(old and old not in new for old, new in zip(tuned["prompt"], asked.prompt)):  # noqa: B905
        yield "has another prompt than it was tuned on"
