"""Simulated and scripted models."""
