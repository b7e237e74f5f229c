"""From a sweep to a setting to ship, with or without a guarantee.

_threshold_tests.py tests thresholds, _goal.py picks among them, and _recommend.py gets the runs.
"""
