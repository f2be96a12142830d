"""The template's text, for either model family, in full or on one line."""

import jinja2

from sparkwright import KIT

FAMILIES = ("qwen3.8", "qwen3.6")
DEFAULT_FAMILY = FAMILIES[0]


def export(family: str = DEFAULT_FAMILY, *, minified: bool = False) -> str:
    """The template with `family` as the default for `model_family`."""
    source = (KIT / "files" / "chat_template.jinja").read_text("utf-8")
    source = source.replace(f"set default_family = '{DEFAULT_FAMILY}'", f"set default_family = '{family}'")
    return _minify(source) if minified else source


def _minify(source: str) -> str:
    """Drop the layout and every comment but the first, which holds the licence and credits."""
    notice, end, body = source.partition("#}")
    kept = [" ".join(notice.split()), " ", end]
    for _, kind, text in jinja2.Environment().lex(body):
        if kind == "whitespace":
            kept.append(" ")
        elif not kind.startswith("comment"):
            kept.append(text.strip())
    return "".join(kept) + "\n"
