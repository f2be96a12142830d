"""One folder a role. deploy.py runs them in order."""
