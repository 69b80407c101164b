"""The built-in games: rules only."""
