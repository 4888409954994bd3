"""The one interpreter of task graphs."""
