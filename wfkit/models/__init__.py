"""The model protocol, its providers and mocks, and the wrappers that stack on them."""
