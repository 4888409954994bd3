"""Processes, git, files and encodings. Knows nothing of packs or agents."""
