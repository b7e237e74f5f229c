"""Suites: the YAML format, running each candidate, and the gates."""
