"""Making a pack from a repository."""
