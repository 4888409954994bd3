"""The morning after: checking a run's result, trimming it, and handing it over."""
