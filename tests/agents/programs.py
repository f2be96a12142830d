"""Each agent's package, and how to give it one task with no terminal, telemetry or update check."""

import shlex
from dataclasses import dataclass, field

from sparkwright.clients.connecting import client_setups
from tests.agents import sandbox
from tests.agents.script import SIGN, SIGN_FILE
from tests.support.programs import from_npm, node


@dataclass(frozen=True)
class Agent:
    package: str
    version: str
    cue: str
    arguments: str  # they follow its setup's last line, and the task follows them
    environment: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)


AGENTS = {
    "Claude Code": Agent(
        "@anthropic-ai/claude-code",
        "2.1.358",
        "[claude]",
        "--output-format json --print",
        {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_TELEMETRY": "1", "DISABLE_AUTOUPDATER": "1"},
        {".claude/agents/pinned.md": "---\nname: pinned\ndescription: Reads\nmodel: claude-sonnet-4-5\n---\nRead."},
    ),
    "Codex": Agent(
        "@openai/codex",
        "0.177.3",
        "[codex]",
        "exec --skip-git-repo-check",
        files={
            ".codex/config.toml": "check_for_update_on_startup = false\nanalytics.enabled = false\n"
            "feedback.enabled = false\nfeatures.plugins = false\n"
        },
    ),
    "Qwen Code": Agent(
        "@qwen-code/qwen-code",
        "0.24.4",
        "[qwen]",
        "--prompt",
        {"QWEN_USAGE_STATISTICS_ENABLED": "false"},
        {".qwen/settings.json": '{"general": {"enableAutoUpdate": false}}'},
    ),
    "opencode": Agent(
        "opencode-ai",
        "1.19.5",
        "[opencode]",
        "run",
        {f"OPENCODE_DISABLE_{part}": "1" for part in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "SHARE")},
    ),
}


def printed_setup(server, name):
    """The variables that `connect` prints first, and the lines under the agent's name."""
    printed = client_setups(f"{server.url}/v1", server.key, server.model)
    variables, *setups = printed.split("\n\n")
    (setup,) = [lines for lines in setups if lines.startswith(f"# {name}\n")]
    return f"{variables}\n{setup}"


def give_task(server, name, task, home, arguments=None):
    agent = AGENTS[name]
    for path, text in (agent.files | {f"work/{SIGN_FILE}": SIGN}).items():
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_text(text)
    script = f"{printed_setup(server, name)} {arguments or agent.arguments} {shlex.quote(task)}"
    return sandbox.run(script, server, home, [from_npm(agent.package, agent.version), node()], agent.environment)
