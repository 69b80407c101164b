"""`equilibria`, and one file for each of its methods."""
