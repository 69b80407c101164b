"""One interface for every kind of policy, a file for each kind, and policy files."""
