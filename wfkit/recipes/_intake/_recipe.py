"""Builds the workflow of `intake.yaml` on the user's kinds."""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from wfkit import InputError, Workflow, load_workflow
from wfkit._errors import suggestion
from wfkit._yaml_file import read_yaml
from wfkit.recipes import intake_steps as steps
from wfkit.recipes._intake._kinds import Kinds, kinds_of
from wfkit.recipes._intake._kinds_file import read_kinds
from wfkit.recipes._intake._sample_kinds import SAMPLE_KINDS, SAMPLE_MODELS
from wfkit.recipes._office import Office

_GRAPH = Path(__file__).parents[1] / "intake.yaml"


def intake(
    office: Office | None = None,
    kinds: str | os.PathLike[str] | Iterable[Any] | Mapping[str, Any] | None = None,
    *,
    threshold: float | Mapping[str, float] | None = None,
    priorities: Iterable[str] | None = None,
    labels: Iterable[str] | Mapping[str, str | None] | None = None,
    prompts: str | None = None,
) -> Workflow:
    """Register a message, find its kind, fields and priority, and file it or ask a person.

    kinds: a YAML file, a list of pydantic models, or a mapping from each name to its model or its
        description. A listed model is named by its title, or else by its class. Its docstring
        describes it, and it may have the class variables `priority_rules`, `default_priority`
        and `examples`, as in the file, and `copied`, a list of its fields. The default is four
        sample kinds.
    threshold: the confidence in the kind from which a ticket is filed with no person, if a check
        of its fields reaches the parameter `fields_threshold`. With None, a person confirms all.
    priorities: their names, the most pressing first, unless a file of kinds gives them.
    labels: those of the tickets, which `wfkit eval` passes. With `kinds`, each must be one.
        Without, they become kinds with no fields, unless all are sample kinds.
    prompts: "standard" or "guided". The default is "guided" for your own kinds.

    The state has `text`, and may have `sender`. The roles are "classify", "extract" and "check".
    """
    if not isinstance(office, Office | None):
        raise InputError(f"office is an Office, not {office!r:.60}. Give kinds as kinds=.")
    if prompts not in (None, "standard", "guided"):
        raise InputError(f'prompts is "standard" or "guided", not {prompts!r:.60}.')
    found = _kinds(kinds, priorities, labels)
    guided = prompts == "guided" if prompts else found is not SAMPLE_KINDS
    flow = load_workflow(_GRAPH)
    flow.params["threshold"] = threshold
    if office:
        flow.world, flow.sandbox = office, office.throwaway
    nodes = read_yaml(_GRAPH, "a workflow").document["nodes"]
    bound: dict[str, partial[Any]] = {
        "classify": partial(steps.gated_classify, kinds=found, guided=guided),
        "extract": partial(steps.extract, kinds=found, guided=guided),
        "prioritise": partial(steps.prioritise, kinds=found),
        "confirm": partial(steps.gated_confirm, kinds=found),
        "send_back": partial(steps.send_back, kinds=found, guided=guided),
    }
    for name, step in bound.items():
        flow.node(nodes[name]["to"], name=name, writes=nodes[name]["writes"])(step)
    return flow


def _kinds(given: Any, priorities: Iterable[str] | None, labels: Iterable[str] | None) -> Kinds:
    if isinstance(labels, str):
        raise InputError(f"labels is a list of names, not the text {labels!r:.60}.")
    if not isinstance(labels, Mapping):
        labels = dict.fromkeys(sorted(set(map(str, () if labels is None else labels))))
    # The empty label is that of unlabelled tickets.
    described = {name: description for name, description in labels.items() if name != ""}
    if given is None:
        if described.keys() - SAMPLE_KINDS.keys():
            return kinds_of(described, priorities)
        return SAMPLE_KINDS if priorities is None else kinds_of(SAMPLE_MODELS, priorities)
    if not isinstance(given, str | os.PathLike):
        kinds = kinds_of(given, priorities)
    elif priorities is None:
        kinds = read_kinds(Path(given))
    else:
        raise InputError(f'Give the priorities in {given}, as "priorities: [...]".')
    for label in described:
        if label not in kinds:
            raise InputError(
                f'The label "{label}" is none of the kinds. {suggestion(label, kinds)}'
            )
    return kinds
