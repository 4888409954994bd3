"""What a pack says. Runs none of its commands."""
