"""Results that draw themselves: cross-play, explanations and replays."""
