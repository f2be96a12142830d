"""The page of `sparkwright report`: what a maintainer needs to know of a host, and nothing of its people."""
