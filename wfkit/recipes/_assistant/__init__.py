"""The assistant recipe: its workflow, prompts, help desk and scorers."""
