"""The intake recipe. Its graph is in `intake.yaml`, and its nodes are in `intake_steps.py`."""
