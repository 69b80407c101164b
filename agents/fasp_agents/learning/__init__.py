"""Reference learners. Each is made for a game, and has `learn(steps)` and `policies`."""
