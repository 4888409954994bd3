"""What a run knows: events, the log, its fold, and each candidate's evidence."""
