"""Who may vote: station keys, voter tokens and log-ins."""
