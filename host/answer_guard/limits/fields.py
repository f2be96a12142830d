"""Limits on the fields whose length multiplies the server's work. The request has not been validated yet."""

from typing import Any

from ..replying.refusals import OVERFLOW, bad_request

MESSAGES = 8192
PARTS = 16_384
TOOLS = 1024
SEQUENCES = 128
PIXELS = 1 << 24
PIXEL_OPTIONS = ("min_pixels", "max_pixels")
PART_FIELDS = ("content", "tool_calls", "output")
# vLLM hands these to the tokenizer, and not to the template. One could pad a prompt until memory runs out.
TOKENIZER_OPTIONS = ("chat_template", "padding", "max_length", "tokenizer_kwargs")


def check_fields(request: dict[str, Any]) -> None:
    messages = _items(request.get("messages")) or _items(request.get("input"))
    conversations = [item for item in messages if isinstance(item, list)]
    messages = [item for conversation in conversations for item in conversation] or messages
    if "messages" in request or any(isinstance(item, dict) for item in messages[:1]):  # `input` may be token ids
        _check_conversation(messages)
    if len(_items(request.get("tools"))) > TOOLS:
        raise bad_request(f"`tools` holds over {TOOLS:,} tools, which is this server's limit.")
    prompts = max(1, len(conversations), _prompts(request.get("prompt")), len(_items(request.get("items"))))
    if prompts * max(_choices(request), _choices(request.get("sampling_params"))) > SEQUENCES:
        raise bad_request(
            f"The request asks for over {SEQUENCES} sequences (`n` times its prompts), which is this server's limit. "
            "Split it into several requests."
        )
    _check_media_options(request)
    if isinstance(variables := request.get("chat_template_kwargs"), dict):
        for name in variables.keys() & TOKENIZER_OPTIONS:
            raise bad_request(f"`chat_template_kwargs` may not hold `{name}`, which is no variable of the template.")


def _check_conversation(messages: list[Any]) -> None:
    """These are worded as overflows, since an agent gets below them by compacting."""
    if len(messages) > MESSAGES:
        raise bad_request(f"{OVERFLOW}It holds {len(messages):,} messages, and this server's limit is {MESSAGES:,}.")
    parts = _parts(messages)
    if (count := len(parts) + len(_parts(parts))) > PARTS:
        raise bad_request(f"{OVERFLOW}Its messages hold {count:,} parts, and this server's limit is {PARTS:,}.")


def _parts(owners: list[Any]) -> list[Any]:
    objects = (owner for owner in owners if isinstance(owner, dict))
    return [part for owner in objects for field in PART_FIELDS for part in _items(owner.get(field))]


def _check_media_options(request: dict[str, Any]) -> None:
    """These fields shape tensors that the engine takes on trust."""
    if request.get("features"):
        raise bad_request("`features` is not accepted, as nothing can check it. Send images to a chat API.")
    if isinstance(reading := request.get("media_io_kwargs"), dict) and reading.keys() - {"image"}:
        raise bad_request("`media_io_kwargs` may hold only options for `image`.")
    options = request.get("mm_processor_kwargs")
    for name, value in options.items() if isinstance(options, dict) else ():
        if name not in PIXEL_OPTIONS or type(value) is not int or not 0 < value <= PIXELS:
            raise bad_request(f"`mm_processor_kwargs` may hold only {' and '.join(PIXEL_OPTIONS)}, up to {PIXELS:,}.")


def _items(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _prompts(prompt: object) -> int:
    """A list of numbers is one prompt of token ids."""
    return sum(isinstance(item, str | list) for item in _items(prompt))


def _choices(owner: Any) -> float:
    try:
        return max(1, float(owner["n"]))  # vLLM also takes "16" and 16.0
    except OverflowError:
        return float("inf")
    except (KeyError, TypeError, ValueError):
        return 1
