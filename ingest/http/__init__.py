"""The routes that take votes and answer voters."""
