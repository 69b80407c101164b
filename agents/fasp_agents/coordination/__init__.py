"""Coordination without communication: strategic games, BAP, ABAP and their rivals."""
