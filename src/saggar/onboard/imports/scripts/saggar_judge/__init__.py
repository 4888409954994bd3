"""Turns what a task's own evaluator says into a reading."""
