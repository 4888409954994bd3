"""Getting a change out of an agent."""
