"""Doing jobs on other machines."""
