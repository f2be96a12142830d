"""The guard's knowledge of the installed vLLM. In a release the guard is a package of its own, beside this one."""

import importlib

_guards = importlib.import_module("answer_guard.installed")
vllm, home_of = _guards.vllm, _guards.home_of
