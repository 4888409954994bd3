"""Getting a verdict on a commit."""
