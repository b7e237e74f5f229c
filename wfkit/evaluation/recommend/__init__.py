"""From a sweep to a setting to ship, with or without a guarantee."""
