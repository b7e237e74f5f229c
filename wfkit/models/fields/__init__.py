"""Columns to predict besides the label, such as a priority or a set of tags."""
