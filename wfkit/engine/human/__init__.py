"""Questions to people, and telling them that a run waits."""
