"""One module for each agent CLI, which defines `ADAPTER`."""
