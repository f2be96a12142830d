"""Judge the Go code in a model's answer: find it, build it and test it, in a sandbox."""
