"""Who may ask, on which routes, and what a request may bring with it."""
