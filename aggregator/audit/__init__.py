"""Checks that everything in a store agrees."""
