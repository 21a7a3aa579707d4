import re
from pathlib import Path

from calliindex.cli.reference import reference
from tests.tutorials import TUTORIALS, first_missing, steps_of

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]


def test_the_reference_is_current():
    assert (ROOT / "docs/reference.md").read_text(encoding="utf-8") == reference()


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings}


def test_links_between_pages_lead_somewhere():
    links = [
        (page.parent / (file or page.name), anchor)
        for page in [*PAGES, ROOT / "CHANGELOG.md"]
        for file, anchor in re.findall(
            r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
        )
    ]
    assert any(anchor for _, anchor in links)
    assert [file for file, _ in links if not file.exists()] == []
    assert [(file, one) for file, one in links if one and one not in anchors_of(file)] == []


def test_the_manual_names_only_real_settings():
    named = {
        name for page in PAGES for name in re.findall(r"CALLIINDEX_\w+", page.read_text("utf-8"))
    }
    assert named == set(re.findall(r"CALLIINDEX_\w+", reference()))


def test_no_block_of_a_tutorial_escapes_its_test():
    for page in TUTORIALS.glob("*.md"):
        blocks = [block for step in steps_of(page.stem) for block in step if block]
        assert 2 * len(blocks) == page.read_text(encoding="utf-8").count("```") > 0


def test_output_must_have_the_lines_that_a_tutorial_shows_in_their_order():
    output = "a\t1.5\tseal\nb\t2\nc (3)\n"
    assert first_missing("a   …  seal\nc (3)\n", output) is None
    assert first_missing("c (3)\nb 2\n", output) == "b 2"
    assert first_missing("a 1.5\n", output) == "a 1.5"
