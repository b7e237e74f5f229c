"""Local models that pick a label and write no text."""
