"""Raises a pack's edition."""
