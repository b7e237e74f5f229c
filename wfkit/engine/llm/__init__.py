"""What `ctx` asks of a model: a label, typed fields, or a checked draft."""
