"""The exact model of a game that ends: each agent's tree of information sets, and the payoffs between them."""
