"""Ready workflows, built from wfkit's public names. Each is imported on first use."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wfkit.recipes._agent_samples import sample_assistant, sample_research
    from wfkit.recipes._assistant import assistant
    from wfkit.recipes._assistant_scorers import assistant_scorers, assistant_user
    from wfkit.recipes._intake import intake, intake_reviewer, intake_scorers
    from wfkit.recipes._mail import Smtp, send_mail
    from wfkit.recipes._office import Office
    from wfkit.recipes._order_scorers import order_scorers
    from wfkit.recipes._orders import orders
    from wfkit.recipes._research import research
    from wfkit.recipes._research_scorers import research_scorers
    from wfkit.recipes._samples import cases, sample_email, sample_office
    from wfkit.recipes._triage import triage

__all__ = [
    "Office",
    "Smtp",
    "assistant",
    "assistant_scorers",
    "assistant_user",
    "cases",
    "intake",
    "intake_reviewer",
    "intake_scorers",
    "order_scorers",
    "orders",
    "research",
    "research_scorers",
    "sample_assistant",
    "sample_email",
    "sample_office",
    "sample_research",
    "send_mail",
    "triage",
]

_HOMES = {
    "_agent_samples": ["sample_assistant", "sample_research"],
    "_assistant": ["assistant"],
    "_assistant_scorers": ["assistant_scorers", "assistant_user"],
    "_research": ["research"],
    "_research_scorers": ["research_scorers"],
    "_intake": ["intake", "intake_reviewer", "intake_scorers"],
    "_mail": ["Smtp", "send_mail"],
    "_office": ["Office"],
    "_order_scorers": ["order_scorers"],
    "_orders": ["orders"],
    "_samples": ["cases", "sample_email", "sample_office"],
    "_triage": ["triage"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(_import_module(f"{__name__}.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
