"""Making a pack from a repository, or from another tool's task."""
