"""The public analysis calls. Each seats the policies, picks a method, and returns a documented result."""
