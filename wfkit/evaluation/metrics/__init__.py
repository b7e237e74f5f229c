"""From the outcomes of runs to metrics and their intervals."""
