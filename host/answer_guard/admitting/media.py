"""Which images vLLM may fetch and open, and how many it takes."""

from typing import Any

from PIL import Image
from urllib3.util import parse_url
from vllm import envs
from vllm.multimodal.media import MediaConnector

from ..config import CannotGuardError, Config, expect

# vLLM reads an empty list as "any domain". No host name holds a slash, and clients see this in the error.
NO_DOMAIN = "none (send a data: URL, e.g. data:image/png;base64,...)"
FORMATS = ("PNG", "JPEG", "WEBP", "GIF")  # those that OpenAI's and Anthropic's APIs take


def restrict_media(engine: Any, domains: list[str]) -> None:
    if domains and envs.VLLM_MEDIA_URL_ALLOW_REDIRECTS:
        raise CannotGuardError(
            "an allowed media domain could redirect to any other; set VLLM_MEDIA_URL_ALLOW_REDIRECTS=0"
        )
    model_config = engine.model_config
    expect(hasattr(model_config, "allowed_media_domains"), "it has no list of allowed media domains")
    expect(engine.renderer.model_config is model_config, "its renderer has a model config of its own")
    model_config.allowed_media_domains = [domain.lower() for domain in domains] or [NO_DOMAIN]
    connector = MediaConnector(allowed_media_domains=model_config.allowed_media_domains)
    try:
        connector._assert_url_in_allowed_media_domains(parse_url("http://unlisted.invalid/"))  # fetches nothing
    except Exception as error:
        expect("unlisted.invalid" in str(error), f"its check of media domains fails with {error!r}")
    else:
        expect(False, "it accepts a media domain that is not on the list")


def restrict_formats() -> None:
    """Pillow reads dozens of formats, and hands EPS to Ghostscript. This holds for all of the API's process."""
    open_any = Image.open

    def open_common(fp: Any, mode: Any = "r", formats: Any = None) -> Any:
        try:
            return open_any(fp, mode, FORMATS)
        except Image.UnidentifiedImageError:
            raise ValueError("An image is damaged or in another format. Send PNG, JPEG, WebP or GIF.") from None

    Image.open = open_common


def follow_image_limit(model_config: Any, config: Config) -> None:
    """A --limit-mm-per-prompt among the user's own arguments overrides the setting in vLLM, and so here."""
    if model_config.multimodal_config is not None:
        config.max_images = model_config.multimodal_config.get_limit_per_prompt("image")
