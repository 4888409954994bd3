"""The loop: what to try next, and what to keep."""
