"""Grid soccer, from one against one to eleven a side, on a single `move` rule."""
