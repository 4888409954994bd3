"""Executes packs and plans."""
