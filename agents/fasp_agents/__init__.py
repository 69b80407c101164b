"""Agents, training and the command line for fasp-envs."""
