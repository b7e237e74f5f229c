"""Plots, graphs and HTML, from DataFrames and plain values."""
