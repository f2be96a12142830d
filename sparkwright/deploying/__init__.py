"""What roles are made of: operations, the survey, the lease, and how a run ended."""
