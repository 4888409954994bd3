"""A scripted model on loopback, which speaks four vendors' protocols."""
