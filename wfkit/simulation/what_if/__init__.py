"""Whether a threshold still holds when the model or the tickets change."""
