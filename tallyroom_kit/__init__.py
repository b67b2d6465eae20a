"""Plumbing that knows nothing of votes: tasks, text, tables of cells, HTTP, logs and the terminal."""
