"""The benchmark: its protocol, its runner, its results and their report."""
