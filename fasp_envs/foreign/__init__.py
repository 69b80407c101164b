"""Other people's PettingZoo parallel environments, which can be played and sampled but have no exact model."""
