"""Every relative link in the docs leads to a file, and every anchor to a heading."""

import re
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "models/README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    """The anchors that GitHub gives to the page's headings, where a repeated one gets a number."""
    headings = re.findall(r"(?m)^#+ +(.*\S)", prose(page))
    counts = Counter(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {f"{slug}-{n}" if n else slug for slug, count in counts.items() for n in range(count)}


def broken_links(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)[^)]*\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_noticed(tmp_path):
    page = tmp_path / "a.md"
    page.write_text(
        "# The 95% `radius`\n```\n# comment\n```\n"
        "[a](#the-95-radius) [b](https://example.org) [c](b.md) [d](a.md#comment)\n"
    )
    assert broken_links(page) == ["b.md", "a.md#comment"]


def test_the_readmes_table_links_to_every_page():
    table = "".join(re.findall(r"(?m)^\|.*", prose(PAGES[0])))
    assert [page for page in PAGES[1:] if f"]({page.relative_to(ROOT)})" not in table] == []


def test_code_and_deploy_files_point_only_to_pages_that_exist():
    sources = [path for folder in ("auvdetect", "firmware_sim", "benchmarks") for path in (ROOT / folder).rglob("*.py")]
    text = "".join(path.read_text(encoding="utf-8") for path in [*sources, *(ROOT / "deploy").rglob("*.toml")])
    named = set(re.findall(r"docs/[\w/]+\.md", text))
    assert named and [name for name in named if not (ROOT / name).exists()] == []
