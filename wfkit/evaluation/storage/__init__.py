"""Where outcomes and traces are kept: in memory, in a scratch file and in a saved result."""
