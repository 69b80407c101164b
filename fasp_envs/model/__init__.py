"""What an author touches, and the frozen spec that the engine reads in its place."""
