"""Splitting a grade over the situations in which it arises, with one file for each method."""
