"""Whether a shipped policy keeps its promises, from the audits in a store of runs."""
