"""Errors, limits, argument checks, sparse rows and files. Nothing here knows what a game is."""
