"""The `wfkit` command."""
