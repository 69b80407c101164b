"""The exact model as sparse tables, and its builders: from Python rules, from compiled rules and from arrays."""
