"""Arrays in, arrays out: Markov chains, MDPs, and matrix and Markov games. Nothing here knows a `Game`."""
