"""Stores packs by their content, and who approved them."""
