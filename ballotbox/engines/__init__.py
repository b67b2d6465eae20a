"""`Table`, and the two databases that implement it."""
