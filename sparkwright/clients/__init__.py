"""What a person needs to use the server: a key with its hand-out, and the setups that `connect` prints."""
