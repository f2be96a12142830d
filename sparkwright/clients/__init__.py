"""What a person needs to use the server: the setups that `connect` prints, and the handout with a new key."""
