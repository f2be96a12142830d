import re

from sparkwright import KIT
from sparkwright.pages import reference
from sparkwright.settings import PREFIX, Settings

PAGES = [KIT / "README.md", *(KIT / "docs").glob("*.md")]


def test_the_settings_page_is_what_make_docs_writes():
    assert (KIT / "docs/settings.md").read_text() == reference.page()


def test_every_setting_that_the_docs_name_exists():
    named = {name for page in PAGES for name in re.findall(rf"\b{PREFIX}(\w+)", page.read_text())}
    assert named == set(Settings.model_fields)


def test_links_between_pages_lead_somewhere():
    links = [page.parent / link for page in PAGES for link in re.findall(r"\]\(([\w./]+)[#)]", page.read_text())]
    assert links and [link for link in links if not link.exists()] == []
