"""The names under which a store keeps types and tools. wfkit's own never change.

A user's class is stored by its import path. One of wfkit's is stored as "wfkit:NAME" if `wfkit`
exports it, and otherwise by its row below. When it moves or is renamed, change only `path`.
"""

import sys
from importlib import import_module
from typing import Any, NamedTuple


class StoredName(NamedTuple):
    """One of wfkit's types or tools, with each of its names."""

    stable: str
    path: str
    """Where it is defined today."""
    first: str
    """What the first release stored, which was its import path then."""


def _rows(package: str, module: str, first_module: str, *names: str) -> list[StoredName]:
    return [
        StoredName(f"{package}:{name}", f"wfkit.{module}:{name}", f"wfkit.{first_module}:{name}")
        for name in names
    ]


_ORDER_TOOLS = ("open_order", "reserve_stock", "place_order", "place_large_order", "reject_order")
TABLE = [
    *_rows("wfkit", "_errors", "_errors", "TooLong", "LimitReached", "BadSetUp"),
    *_rows("wfkit", "models._protocol", "models._protocol", "Identity"),
    *_rows("wfkit", "models.openai._endpoint", "models.openai._endpoint", "Filtered", "QueueFull"),
    *_rows("wfkit", "models.mocks._agent_script", "models._script", "Unseen"),
    *_rows("wfkit", "engine._trace", "engine._trace", "Event"),
    *_rows("wfkit", "engine.llm._parse", "engine._replies", "BadReply"),
    *_rows("wfkit", "engine.llm._repair", "engine._repair", "Attempt", "Unusable"),
    *_rows("wfkit", "engine.runtime._attempts", "engine._attempts", "TimedOut"),
    *_rows("wfkit", "engine.runtime._signals", "engine._signals", "UndeclaredExit"),
    *_rows("wfkit", "engine.runtime._signals", "engine.runtime._signals", "RunExists"),
    *_rows("wfkit", "engine.runtime._nodes", "engine.runtime._nodes", "NodeFailed"),
    *_rows("wfkit", "engine.store._values", "engine._values", "Unstorable"),
    *_rows("wfkit", "engine.tools._calls", "engine._calls", "InDoubt"),
    *_rows("wfkit.agents", "agents._answer", "agents._answer", "Answer", "Step"),
    *_rows("wfkit.agents", "agents._plan", "agents._plan", "Plan", "Subtask"),
    *_rows("wfkit.agents", "agents._team", "agents._team", "Team", "Teamwork"),
    *_rows("wfkit.recipes", "recipes._mail", "recipes._mail", "Smtp", "send_mail"),
    *_rows("wfkit.recipes", "recipes._orders._agents", "recipes._orders", "Line", "Order"),
    *_rows(
        "wfkit.recipes", "recipes._assistant._readings", "recipes._readings", "Reading", "Readings"
    ),
    *_rows(
        "wfkit.recipes",
        "recipes._assistant._helpdesk",
        "recipes._helpdesk",
        "open_ticket",
        "close_ticket",
    ),
    *_rows("wfkit.recipes", "recipes._orders._tools", "recipes._order_book", *_ORDER_TOOLS),
    *_rows("wfkit.recipes", "recipes._orders._tools", "recipes._order_book", "notify_purchasing"),
    *_rows(
        "wfkit.recipes",
        "recipes.intake_steps",
        "recipes.intake_steps",
        "add_ticket",
        "update_ticket",
    ),
    *(
        StoredName(
            f"wfkit.recipes:{kind}",
            f"wfkit.recipes._intake._sample_kinds:{kind}Fields",
            f"wfkit.recipes._intake_fields:{kind}",
        )
        for kind in ("Question", "Fault", "Complaint", "Suggestion")
    ),
]
_BY_PATH = {row.path: row for row in TABLE}
_BY_STORED = {name: row for row in TABLE for name in (row.stable, row.first)}

_REPLY = ("text", "finish_reason", "input_tokens", "output_tokens", "cached_tokens", "cost",
          "seconds", "logprobs", "cached", "fallback")  # fmt: skip
FIELDS = {
    "wfkit:Reply": {name: name for name in _REPLY}
    | {"_sent": "_sent", "_message": "_message", "_failure": "_failure", "_note": "_note"},
}
"""Each stored field with its attribute. Other types are stored by their attributes' names, which
the fixtures pin. To rename one of those, list its type here."""
LATER_FIELDS: dict[str, dict[str, Any]] = {
    "wfkit:Agent": {"keep_effects": False},
    "wfkit.agents:Team": {"keep_effects": False},
    "wfkit:Guess": {"alternatives": (), "fields": None},
    "wfkit:Policy": {"masked": (), "bounds": (), "_reference": None}
    | {"out_of_scope": None, "routes": None, "fields": ()},
    "wfkit:Reply": {"_token_sizes": None},
}
"""Fields that were added after the first release, with their defaults. A field at its default is
not stored, so that a call with such an argument keeps its key."""


def stored_name(thing: Any) -> str:
    """The name by which `find` gives back this class or function."""
    module, name = str(getattr(thing, "__module__", "")), getattr(thing, "__qualname__", "")
    if row := _BY_PATH.get(f"{module}:{name}"):
        return row.stable
    if module.startswith("wfkit.") and name in sys.modules["wfkit"].__all__:
        return f"wfkit:{name}"
    return f"{module}:{name}"


def first_name(name: str) -> str:
    return _BY_STORED[name].first if name in _BY_STORED else name


def find(name: str) -> Any:
    """What has this name, or None. Only wfkit's own modules are imported for it."""
    row = _BY_STORED.get(name)
    module, _, attributes = (row.path if row else name).partition(":")
    found = import_module(module) if row else sys.modules.get(module)
    for attribute in attributes.split("."):
        found = getattr(found, attribute, None)
    return found
