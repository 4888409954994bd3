"""Stands in where OpenEvolve is not installed, for an evaluator that needs only its result type."""
