"""Code that runs on the Spark."""
