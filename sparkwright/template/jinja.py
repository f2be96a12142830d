"""jinja2, set up as transformers (and so vLLM) sets it up for chat templates."""

import json
from typing import NoReturn

import jinja2.sandbox


def _raise_exception(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def environment() -> jinja2.Environment:
    jinja = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    jinja.filters["tojson"] = lambda value: json.dumps(value, ensure_ascii=False)
    jinja.globals["raise_exception"] = _raise_exception
    return jinja
