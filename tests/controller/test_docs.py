import re

from sparkwright import KIT
from sparkwright.settings import PREFIX, Settings, reference

PAGES = [KIT / "README.md", *(KIT / "docs").rglob("*.md")]


def test_the_settings_page_is_what_make_docs_writes():
    assert (KIT / "docs/reference/settings.md").read_text() == reference.page()


def test_every_setting_that_the_docs_name_exists():
    named = {name for page in PAGES for name in re.findall(rf"\b{PREFIX}(\w+)", page.read_text())}
    assert named == set(Settings.model_fields)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def links(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        yield (page.parent / (path or page.name)).resolve(), anchor


def test_each_link_leads_to_a_file_and_its_heading():
    broken = [
        (page.name, target.name, anchor)
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    readme, *manual = PAGES
    assert manual and set(manual) <= {target for target, _ in links(readme)}


def test_the_pages_that_the_code_names_exist():
    folders = ("benchmarks", "checks", "files", "host", "rehearsal", "roles", "sparkwright")
    files = [file for folder in folders for kind in ("*.py", "*.yml") for file in (KIT / folder).rglob(kind)]
    named = {name for file in files for name in re.findall(r"\bdocs/[\w/-]+\.md", file.read_text())}
    assert named and [name for name in named if not (KIT / name).exists()] == []
