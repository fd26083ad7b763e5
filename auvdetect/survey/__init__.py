"""Work ashore on recorded files: the runner, and what it feeds."""
