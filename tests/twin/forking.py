"""Runs many dry runs for the price of one import of vLLM. Each line of input is a job; each gets a process."""

import importlib
import json
import os
import runpy
import sys

lookups = []


def refuse_other_machines(event, arguments):
    """No start may depend on the internet. vLLM passes over a failure, so each attempt is logged."""
    if event == "socket.getaddrinfo" and arguments[0] not in (None, "localhost", "127.0.0.1"):
        lookups.append(f"twin: looked up {arguments[0]}\n")
        print(lookups[-1], file=sys.stderr, flush=True)
        raise OSError("the twin has no network")


sys.addaudithook(refuse_other_machines)
importlib.import_module("vllm.model_executor.model_loader.utils")
importlib.import_module(sys.argv[1])  # the command line's parser, which is slow to import

for line in sys.stdin:
    folder, arguments = json.loads(line)
    if child := os.fork():
        print("exit", os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        continue
    os.chdir(folder)
    log = os.open("log", os.O_WRONLY | os.O_CREAT)
    os.dup2(log, 1)
    os.dup2(log, 2)
    print(*lookups, sep="", flush=True)  # those of the imports above
    os.environ["SPARKWRIGHT_GUARD_CONFIG"] = f"{folder}/guard.json"
    sys.path.insert(0, f"{folder}/lib")
    sys.argv[1:] = arguments
    runpy.run_module("dry_run", run_name="__main__")
    break
