"""The ready-made results that gateways serve."""
