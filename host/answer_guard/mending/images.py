"""Keeps a conversation within the limit on images, by putting a note in the place of the oldest."""

import math
from http import HTTPStatus

from ..admitting.conversations import Json, objects
from ..replying.refusals import RefusedError

NOTE = "[An earlier image was removed here.]"
IMAGE_TYPES = ("image", "image_url", "input_image", "image_embeds")


def fit_images(conversation: list[Json], limit: int) -> bool:
    """Edit the conversation in place, and say whether it changed."""
    turns = images_by_turn(conversation)
    if turns and len(turns[-1]) > limit:
        raise RefusedError(
            HTTPStatus.BAD_REQUEST,
            f"Too many images: the latest turn has {len(turns[-1])}, and this server's limit is {limit} "
            "(spark_max_images). Send fewer images at a time.",
        )
    images = [image for turn in turns for image in turn]
    removed = images[: how_many_give_way([len(turn) for turn in turns], limit)]
    for image in removed:
        text_type = "input_text" if image.get("type") == "input_image" else "text"
        image.clear()
        image.update(type=text_type, text=NOTE)
    return bool(removed)


def add_missing_detail(conversation: list[Json]) -> bool:
    """vLLM requires a `detail` of each image on /v1/responses, and then ignores it. OpenAI's default is "auto"."""
    images = [image for message in conversation for image in images_in(message)]
    lacking = [image for image in images if image.get("type") == "input_image" and image.get("detail") is None]
    for image in lacking:
        image["detail"] = "auto"
    return bool(lacking)


def how_many_give_way(counts: list[int], limit: int) -> int:
    """Each removal costs the prefix cache all that follows it, so one frees half the room and the next few need none.

    Going through the turns in order gives every request of a conversation the removals of the one before.
    """
    kept = 0
    for count in counts:
        kept += count
        if kept > limit:
            kept = min(limit, max(count, math.ceil(limit / 2)))
    return sum(counts) - kept


def images_by_turn(conversation: list[Json]) -> list[list[Json]]:
    """As in the chat template, a turn is a user's message or a run of tool results. Other messages join the last."""
    turns: list[list[Json]] = []
    after_result = False
    for message in conversation:
        result = message.get("role") == "tool" or message.get("type") == "function_call_output"
        if not turns or message.get("role") == "user" or (result and not after_result):
            turns.append([])
        turns[-1] += images_in(message)
        after_result = result
    return turns


def images_in(message: Json) -> list[Json]:
    parts = []
    for part in objects(message.get("content") or message.get("output")):
        parts += objects(part.get("content")) if part.get("type") == "tool_result" else [part]
    # vLLM lets an image_url part leave out its type.
    return [part for part in parts if part.get("type") in IMAGE_TYPES or (not part.get("type") and "image_url" in part)]
