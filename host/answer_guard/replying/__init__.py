"""The way out: when a response begins, and how an error reaches the client."""
