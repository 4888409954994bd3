"""Proves that a release of an agent CLI works, and keeps the evidence."""
