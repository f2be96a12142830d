"""From a saved chat request, and kwargs typed on the command line, to the prompt."""

import json
from typing import Any

import jinja2

from sparkwright.errors import BadInput
from sparkwright.template.jinja import environment
from sparkwright.template.source import export

TEXT_KWARGS = ("model_family", "reasoning_effort")
BOOLEAN_KWARGS = (
    "add_generation_prompt",
    "add_vision_id",
    "enable_thinking",
    "keep_empty_think",
    "preserve_thinking",
    "sweep_on_think_off",
)
KWARGS = TEXT_KWARGS + BOOLEAN_KWARGS
_BOOLEANS = {"true": True, "false": False, "null": None}
_SHAPE = 'Give a chat completions request, {"messages": [...]}, or just the list of messages.'


def parse_kwarg(text: str) -> tuple[str, str | bool | None]:
    """Read one KEY=VALUE."""
    key, equals, value = (piece.strip() for piece in text.partition("="))
    if not equals:
        raise BadInput(f"--kwarg {text}: write it as KEY=VALUE, such as reasoning_effort=low.")
    if key not in KWARGS:
        raise BadInput(f"--kwarg {text}: the template has no kwarg {key!r}. It has {', '.join(sorted(KWARGS))}.")
    value = value.strip('"')
    if key in TEXT_KWARGS:
        return key, None if value == "null" else value
    if value.lower() not in _BOOLEANS:
        raise BadInput(f"--kwarg {text}: {key} must be true or false.")
    return key, _BOOLEANS[value.lower()]


def render_request(name: str, text: str, overrides: dict[str, Any]) -> bytes:
    """The prompt, in UTF-8, for the JSON in `text`. `name` is the file to blame in errors."""
    try:
        variables = _variables(name, json.loads(text)) | overrides
        return environment().from_string(export()).render(variables).encode()
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            raise BadInput(f"{name} is empty. {_SHAPE}") from error
        raise BadInput(
            f"{name}: not valid JSON at line {error.lineno}, column {error.colno}, "
            f"near {error.doc[max(error.pos - 10, 0) : error.pos + 20]!r}: {error.msg}. "
            "Give one JSON value, without comments, trailing commas or a Markdown fence."
        ) from error
    except UnicodeEncodeError as error:
        half = ascii(error.object[error.start])
        raise BadInput(f"{name}: {half} is half of a surrogate pair. Complete it or remove it.") from error
    except RecursionError as error:
        raise BadInput(f"{name}: the JSON is nested too deeply to read. {_SHAPE}") from error
    except (jinja2.TemplateError, ValueError) as error:
        raise BadInput(f"{name}: {error}") from error


def _variables(name: str, body: Any) -> dict[str, Any]:
    """The template's variables. As in vLLM, a top-level field beats `chat_template_kwargs` and null is not given."""
    if isinstance(body, list):
        body = {"messages": body}
    if not isinstance(body, dict) or "messages" not in body:
        raise BadInput(f'{name}: there is no "messages" key. {_SHAPE}')
    if body.get("system"):
        raise BadInput(f'{name}: a top-level "system" is Anthropic\'s form. Make it the first message, role "system".')
    if body.get("continue_final_message"):
        raise BadInput(f"{name}: \"continue_final_message\" is the server's work, not the template's. Remove it.")
    kwargs = body.get("chat_template_kwargs") or {}
    if not isinstance(kwargs, dict):
        raise BadInput(f'{name}: "chat_template_kwargs" must be an object, such as {{"enable_thinking": false}}.')

    variables = {"messages": body["messages"], "tools": body.get("tools"), "add_generation_prompt": True}
    variables |= {key: kwargs[key] for key in KWARGS if kwargs.get(key) not in (None, "auto")}
    return variables | {
        key: body[key] for key in ("reasoning_effort", "add_generation_prompt") if body.get(key) is not None
    }
