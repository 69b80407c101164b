"""Text and pictures of game states. Imported only when something is rendered."""
