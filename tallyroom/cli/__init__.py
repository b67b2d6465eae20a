"""The `tallyroom` command."""
