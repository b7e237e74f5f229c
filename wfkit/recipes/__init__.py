"""Ready workflows, written only with wfkit's public names."""

from wfkit.recipes._triage import triage

__all__ = ["triage"]
