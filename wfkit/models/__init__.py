"""The model protocol, its providers and mocks, and the wrappers around them."""
