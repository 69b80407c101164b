"""What given policies are worth: `evaluate`, and a file for each of its methods."""
