"""What a rebuild and an upgrade cost beside the work that they cannot avoid: `make bench`."""
