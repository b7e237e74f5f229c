"""Measuring the fields that a workflow predicts besides the label."""
