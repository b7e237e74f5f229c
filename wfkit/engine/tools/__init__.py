"""Tools: their declaration, their arguments, and a call from approval to undo."""
