"""The cost of an evaluation, before any request is sent."""
