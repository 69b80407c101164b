"""Compilation, random streams and alias tables: the only code that imports numba."""
