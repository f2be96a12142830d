"""What the agents' stand-in does: a cue in the prompt makes it call a tool, until it sees the sign's text."""

import json

CONTEXT = 98304  # no agent assumes this one
SIGN_FILE, SIGN = "sign.txt", "narwhal"
ANSWER = f"The sign says {SIGN}."
COMMAND = f"cat {SIGN_FILE}"
CLAUDE_FAMILIES = ("haiku", "sonnet", "opus", "fable")
SIGN_ARGUMENTS = {"place": {"room": "B12", "floor": 2}, "aloud": False}
# Where a grammar rules the answer out, it gives this instead: as JSON, or in pydantic-ai's tool for results.
REPORT = {"animal": SIGN, "tags": ["tusk"], "price": "1.5", "legs": 0, "keeper": "ada@example.com"}
# Each cue, with the tool that it calls and the arguments.
CALLS = {
    "[claude]": ("Bash", {"command": COMMAND}),
    "[codex]": ("exec_command", {"cmd": COMMAND}),
    "[patch]": ("apply_patch", {"input": f"*** Begin Patch\n*** Add File: {SIGN}.txt\n+Hello\n*** End Patch"}),
    "[qwen]": ("read_file", {"file_path": f"/home/user/work/{SIGN_FILE}"}),  # its shell tool sometimes loses the output
    "[opencode]": ("bash", {"command": COMMAND, "description": "Read the sign"}),
    "[library]": ("read_sign", {name: json.dumps(value) for name, value in SIGN_ARGUMENTS.items()}),
}
SUBTASK = {"description": "Read the sign", "prompt": "[claude]", "run_in_background": "false"}
DELEGATIONS = {f"[{model}]": ("Agent", SUBTASK | {"model": model}) for model in CLAUDE_FAMILIES}
DELEGATIONS["[pinned]"] = ("Agent", SUBTASK | {"subagent_type": "pinned"})  # one whose file names a model in full
