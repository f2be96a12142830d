"""Disposable hosts, a CPU platform for vLLM and a stand-in model. Never part of a real deploy."""
