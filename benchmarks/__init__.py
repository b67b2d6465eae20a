"""Benchmarks: `python -m benchmarks` times every feature, and `race` times ingest beside its peers."""
