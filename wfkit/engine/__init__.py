"""Workflows: the graph, the state, `ctx`, the trace and the run loop."""
