"""Exact answers about games and policies."""
