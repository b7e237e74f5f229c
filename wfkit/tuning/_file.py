"""A tuned model as a zip file of JSON and NumPy arrays.

docs/reference/formats.md gives the format.
"""

import json
import os
import warnings
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import numpy as np

from wfkit._errors import InputError, check_format
from wfkit._paths import writable
from wfkit._progress import progress
from wfkit.engine._policy import POLICY_MEMBER, Policy
from wfkit.models._label_prompt import label_prompt
from wfkit.models._protocol import Identity, Model
from wfkit.models._registry import model as build_model
from wfkit.models.classifiers._embeddings import Embeddings
from wfkit.models.classifiers._past_tickets import PastTickets
from wfkit.models.classifiers._terms import Floats, term_counters
from wfkit.tickets._limits import check_size
from wfkit.tuning._combiner import Combiner
from wfkit.tuning._evidence import LocalEvidence
from wfkit.tuning._kernel_ridge import KernelRidge
from wfkit.tuning._model import NoLanguageModel, System, TunedModel
from wfkit.tuning._predictor import Design, Predictor, Task

_FORMAT = 1
_KIND = "wfkit tuned model"
_DOCUMENT = "model.json"
_SAME_VECTOR = 0.999


@progress("Saving the tuned model")
def save_tuned(path: str | os.PathLike[str], model: TunedModel, policy: Policy | None) -> None:
    system = model.system
    embeddings = system.label.task.evidence.past.embeddings
    document = {
        "format": _FORMAT,
        "kind": _KIND,
        "masked": system.masked,
        "passes_on": system.passes_on,
        "llm": None if isinstance(model.inner, NoLanguageModel) else model.inner._identity(),
        "embed": embeddings and embeddings.name,
        "predictors": [_description(predictor) for predictor in system.predictors],
    }
    with writable(path, "the tuned model") as draft, ZipFile(draft, "w", ZIP_DEFLATED) as archive:
        archive.writestr(_DOCUMENT, json.dumps(document))
        if policy:
            archive.writestr(POLICY_MEMBER, policy._as_bytes())
        for number, predictor in enumerate(system.predictors):
            for name, array in _arrays(predictor).items():
                with archive.open(f"{number}/{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)


def _description(predictor: Predictor) -> dict[str, Any]:
    (task, design), past = predictor, predictor.task.evidence.past
    return {
        "field": task.field,
        "labels": task.question.labels,
        "instructions": task.question.instructions,
        "out_of_scope": task.out_of_scope,
        "prompt": design.prompt,
        "ask_below": design.ask_below,
        "local": _combiner_fields(design.local),
        "combined": _combiner_fields(design.combined),
        "texts": past.texts,
        "text_labels": [past.labels[target] for target in past.targets],
        "terms": [counter.get_feature_names_out().tolist() for counter in past.counters],
    }


def _arrays(predictor: Predictor) -> dict[str, Floats]:
    evidence = predictor.task.evidence
    arrays = {
        "svm_weights": evidence.svm_weights,
        "svm_bias": evidence.svm_bias,
        "vectors": evidence.past.vectors,
        "confusions": predictor.design.confusions,
    }
    if evidence.ridge:
        arrays |= {"centres": evidence.ridge.centres, "ridge_weights": evidence.ridge.weights}
    return {name: array for name, array in arrays.items() if array is not None}


def _combiner_fields(combiner: Combiner | None) -> dict[str, Any] | None:
    return combiner and {k: np.asarray(v).tolist() for k, v in combiner._asdict().items()}


def _combiner(fields: Mapping[str, Any] | None) -> Combiner | None:
    if fields is None:
        return None
    weights = (np.array(fields[name], float) for name in ("weights", "correction", "shifts"))
    return Combiner(fields["kinds"], *weights)


def load_tuned(path: str, /, llm: Model | str | None = None, **llm_options: Any) -> Model:
    """`llm` is the language model that it was tuned with, or a spec that gets `llm_options`."""
    file = Path(path).expanduser()
    if isinstance(llm, str):
        llm = build_model(llm, **llm_options)
    elif llm_options or not isinstance(llm, Model | None):
        raise InputError('tuned:FILE takes llm, a model or a spec such as "openai:NAME".')
    try:
        with progress("Loading the tuned model"), ZipFile(file) as archive:
            check_size(sum(member.file_size for member in archive.infolist()), f"{file} unpacks to")
            document = json.loads(archive.read(_DOCUMENT))
            if document["kind"] != _KIND:
                raise ValueError
            check_format(file.name, document["format"], _FORMAT)
            used = _language_model(file, document["llm"], llm)
            embeddings = Embeddings(document["embed"]) if document["embed"] else None
            label, *others = (
                _predictor(description, _read_arrays(archive, f"{number}/"), embeddings)
                for number, description in enumerate(document["predictors"])
            )
        fields = {str(predictor.task.field): predictor for predictor in others}
        return TunedModel(System(label, fields, document["masked"], document["passes_on"]), used)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read the tuned model {path}: {error.strerror}.") from None
    except (BadZipFile, zlib.error, EOFError, LookupError, ValueError, TypeError):
        raise InputError(
            f"{file.name} is no tuned model, or is damaged. Make one with wfkit tune --save FILE."
        ) from None


def _language_model(file: Path, stored: list[Any] | None, llm: Model | None) -> Model | None:
    if stored is None:
        return None
    tuned_with = Identity(*stored)
    if llm is None:
        raise InputError(
            f"{file.name} was tuned with {tuned_with.name}, and still asks it. Pass that model "
            "with llm=, or with --option llm=SPEC. In place of a column of predictions, pass the "
            "system that made them, through wk.classifier."
        )
    if (used := llm._identity()) != tuned_with:
        change = "with other settings" if used.name == tuned_with.name else f"and not {used.name}"
        warnings.warn(
            f"{file.name} was tuned with {tuned_with.name} {change}, so its certificate may not "
            "hold.",
            stacklevel=2,
        )
    return llm


def _read_arrays(archive: ZipFile, folder: str) -> dict[str, Floats]:
    names = (name for name in archive.namelist() if name.startswith(folder))
    return {Path(name).stem: np.load(archive.open(name), allow_pickle=False) for name in names}


def _predictor(
    stored: Mapping[str, Any], arrays: Mapping[str, Floats], embeddings: Embeddings | None
) -> Predictor:
    texts, ridge = stored["texts"], None
    if embeddings:
        ridge = KernelRidge(arrays["centres"], arrays["ridge_weights"])
        row = int(arrays["vectors"].any(axis=1).argmax())
        then, now = arrays["vectors"][row], embeddings.of(texts[row])
        if then.shape != now.shape or then @ now < _SAME_VECTOR * (then @ then):
            raise InputError(
                f"{embeddings.name} gives other vectors than when it was tuned with. Tune again."
            )
    counters = term_counters(stored["terms"])
    past = PastTickets(texts, stored["text_labels"], counters, embeddings, arrays.get("vectors"))
    task = Task(
        label_prompt(stored["labels"], stored["instructions"]),
        LocalEvidence(past, arrays["svm_weights"], arrays["svm_bias"], ridge),
        stored["out_of_scope"],
        stored["field"],
    )
    local, combined = _combiner(stored["local"]), _combiner(stored["combined"])
    design = Design(
        local, stored["ask_below"], stored["prompt"], combined, arrays.get("confusions")
    )
    return Predictor(task, design)
