"""Every form that a policy can take, and how each becomes behaviour in a seat."""
