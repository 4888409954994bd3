"""Parses arguments, calls one function and renders. The only package that prints."""
