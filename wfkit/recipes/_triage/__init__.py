"""Ticket triage: code owns the route, and a model gives opinions."""
