"""Results that compare policies and draw themselves."""
