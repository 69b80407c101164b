"""Equilibria and optima: `solve`, and a file for each of its methods."""
