"""The review queue: arrivals, shifts, waiting times and staffing."""
