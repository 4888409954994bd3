"""Finding what a command reads and runs, without running it."""
