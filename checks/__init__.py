"""Black-box checks of any OpenAI-compatible endpoint. Each name is a module in `suite/`."""

NAMES = (
    "health",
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
    "speed",
)
