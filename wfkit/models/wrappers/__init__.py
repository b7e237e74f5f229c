"""Models that add one behaviour to another model. `_stack.py` gives their order."""
