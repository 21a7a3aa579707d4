import re
from pathlib import Path

from calliindex.cli.reference import reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def test_the_reference_is_current():
    assert (ROOT / "docs/reference.md").read_text(encoding="utf-8") == reference()


def test_links_between_pages_lead_somewhere():
    links = [
        page.parent / target
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []


def test_the_manual_names_only_real_settings():
    named = {
        name for page in PAGES for name in re.findall(r"CALLIINDEX_\w+", page.read_text("utf-8"))
    }
    assert named == set(re.findall(r"CALLIINDEX_\w+", reference()))
