"""Finite distributions, stochastic maps and stochastic functions: what rules return."""
