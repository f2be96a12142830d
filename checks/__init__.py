"""Black-box checks of any OpenAI-compatible endpoint. Each name is a module in `suite/`."""

NAMES = (
    "health",
    "answer",
    "go_task",
    "go_build",
    "efforts",
    "budget",
    "tools",
    "history",
    "streaming",
    "apis",
    "auth",
    "long_context",
    "vision",
    "drafts",
    "speed",
)
BY_TASK = {"chat": NAMES, "embed": ("health", "meaning", "auth", "vectors"), "rerank": ("health", "meaning", "auth")}
EVERY_NAME = (*NAMES, "meaning", "vectors")
# A release puts this file into its copy of the package, to name the checks that do not suit its model.
SKIP_FILE = "skip.json"
