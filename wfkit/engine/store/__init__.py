"""Runs in a SQLite file. docs/guides/runs.md gives the format."""
