"""Two robots cross a unit square to opposite corners (section 5 of the ABAP paper)."""
