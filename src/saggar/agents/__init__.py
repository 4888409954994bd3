"""Agent CLIs behind one protocol."""
