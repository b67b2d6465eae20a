"""Rolls and ballot files."""
