"""Conversations: reading their messages, and choosing those that make the text."""
