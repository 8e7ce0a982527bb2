"""What the runs of a saved site say: their history, what changed, search, and each address's fate."""
