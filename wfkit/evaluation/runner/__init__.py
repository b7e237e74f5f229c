"""Running tickets through a workflow, within a budget, as few times as a grid demands."""
