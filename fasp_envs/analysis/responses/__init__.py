"""Best responses: `best_response`, and a file for each of its methods."""
