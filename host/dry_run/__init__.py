"""Tries a release with the runtime's own vLLM, beside the running server and without the GPU."""
