"""What a game is: distributions, the FASP family, scenarios, mechanisms and sparse tables."""
