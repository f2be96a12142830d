"""Keeps vLLM from spending longer on an error than on the request, and from showing a client its exceptions."""

import sys
from collections.abc import Callable
from functools import cache
from heapq import nlargest
from typing import Any

from pydantic_core import SchemaValidator

from ..installed import home_of
from ..replying.causes import in_words
from ..replying.refusals import clipped

ERRORS_SHOWN = 6
sanitize_message = home_of("sanitize_message").sanitize_message


def keep_errors_short(app: Any) -> None:
    for route in app.routes:
        for field in getattr(getattr(route, "dependant", None), "body_params", []):
            field.validate = _briefly(field.validate, field._type_adapter)
    # This function's patterns take time in the square of a message's length, and messages quote the request.
    for name, module in list(sys.modules.items()):
        if name.startswith("vllm.entrypoints.") and vars(module).get("sanitize_message") is sanitize_message:
            vars(module)["sanitize_message"] = _sanitize_clipped


def _sanitize_clipped(message: str) -> str:
    error = sys.exception()  # vLLM words its reply while it handles the exception
    if error is not None and message == str(error):
        message = in_words(error)
    return str(sanitize_message(clipped(message)))


def _briefly(validate: Callable[..., Any], adapter: Any) -> Callable[..., Any]:
    """Pydantic reports a wrong item once for each type that it might have, and vLLM quotes the input each time."""

    @cache  # on a route's first use, as most routes have none
    def stop_at_first_wrong_item() -> None:
        adapter.validator = SchemaValidator(_failing_fast(adapter.core_schema), _use_prebuilt=False)

    def validate_briefly(*args: Any, **kwargs: Any) -> Any:
        stop_at_first_wrong_item()
        value, errors = validate(*args, **kwargs)
        nearest = nlargest(ERRORS_SHOWN, errors, key=lambda error: len(error["loc"]))  # the types that fitted furthest
        return value, list(map(_brief, nearest))

    return validate_briefly


def _failing_fast(schema: Any) -> Any:
    if type(schema) in (list, tuple):
        return type(schema)(map(_failing_fast, schema))
    if type(schema) is not dict:
        return schema
    copied = {name: part if name == "default" else _failing_fast(part) for name, part in schema.items()}
    return copied | {"fail_fast": True} if schema.get("type") in ("list", "dict") else copied


def _brief(error: dict[str, Any]) -> dict[str, Any]:
    place = tuple(clipped(step, 60) if isinstance(step, str) else step for step in error["loc"])
    return {"type": error["type"], "loc": place, "msg": clipped(error["msg"], 400)}
