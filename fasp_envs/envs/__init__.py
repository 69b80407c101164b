"""One thin adapter for each API, over the batch simulator."""
