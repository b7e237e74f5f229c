"""The research recipe."""
