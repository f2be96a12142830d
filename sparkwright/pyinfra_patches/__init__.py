"""All that the kit changes in pyinfra. The names are private to it, so its version is capped."""
