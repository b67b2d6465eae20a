"""A vote's way from checking to commit. `intake` is the entrance."""
