"""What is done with one server: activating a release, verifying it, stopping it, and telling how it is."""
