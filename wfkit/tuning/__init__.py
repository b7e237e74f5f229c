"""`tune`: learn on some tickets, choose one system, and certify it on the others."""
