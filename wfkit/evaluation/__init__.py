"""Replaying tickets through a workflow: metrics, sweeps, recommendations and suites."""
