"""The batch simulator: the only code that steps a game."""
