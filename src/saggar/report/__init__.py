"""Turns a run's log into a page."""
