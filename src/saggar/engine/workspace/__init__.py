"""Checkouts, commits, frozen paths and the world."""
