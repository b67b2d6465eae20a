"""From the journal to counts: fold, tally and close."""
