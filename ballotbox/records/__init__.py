"""One module for each kind of stored item, with the only code that encodes and decodes it."""
