"""Running a pack's command with its environment and confinement."""
