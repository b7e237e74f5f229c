"""Hooks around a run, and the logs and spans that they write."""
