"""Who may vote: station keys and voter tokens."""
