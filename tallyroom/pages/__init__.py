"""The ballot page and the results page."""
