"""Reading policies as people send them: folders, tables and functions."""
