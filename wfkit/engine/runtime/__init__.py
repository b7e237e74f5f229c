"""Running a workflow: the run loop, its checkpoints and its journal."""
