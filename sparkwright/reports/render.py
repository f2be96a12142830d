"""Fills a page's template. Every value is escaped, so what a model or server wrote stays text."""

from pathlib import Path

import jinja2


def render(name: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template(f"{name}.html").render(values)
    return page.encode(errors="replace").decode()  # JSON can carry half a surrogate pair; UTF-8 cannot
