"""The orders recipe, and the interface of the stock and order system that it works on."""
