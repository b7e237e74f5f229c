"""A workflow under scripted faults, on a virtual clock."""
