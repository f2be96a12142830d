"""Measures the text in a request, wherever it stands."""

from typing import Any

from ..replying.refusals import bad_request

DEPTH = 128
URL_FIELDS = ("url", "image_url", "audio_url", "video_url", "file_data")
ENCODED_FIELDS = ("image_embeds", "audio_embeds", "prompt_embeds")


def measure(request: dict[str, Any]) -> tuple[int, bool]:
    """How many characters the request holds outside its media, and whether it holds media."""
    texts: list[str] = []
    has_media = False
    level: list[Any] = [request]
    for _ in range(DEPTH):
        inner: list[Any] = []
        for container in level:
            values = container
            if type(container) is dict:
                texts += container
                values = [value for name, value in container.items() if not _is_media(name, value, container)]
                has_media |= len(values) < len(container)
            texts += [value for value in values if type(value) is str]
            inner += [value for value in values if type(value) in (dict, list)]
        if not (level := inner):
            _check_unicode(texts)
            return sum(map(len, texts)), has_media
    raise bad_request(f"The request is nested over {DEPTH} levels deep, which is this server's limit.")


def _is_media(name: str, value: object, owner: dict[str, Any]) -> bool:
    if name in URL_FIELDS:
        return isinstance(value, str) and value.startswith(("data:", "http:", "https:", "file:"))
    return name in ENCODED_FIELDS or (name == "data" and ("media_type" in owner or "format" in owner))


def _check_unicode(texts: list[str]) -> None:
    try:
        for text in texts:
            if not text.isascii():
                text.encode()
    except UnicodeEncodeError as error:
        half = f"\\u{ord(error.object[error.start]):x}"
        raise bad_request(
            f"The request holds {half}, which is half of a surrogate pair. Send whole characters."
        ) from None
