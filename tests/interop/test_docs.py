"""The manual's links lead somewhere, and the threat model's tests exist."""

import re
import subprocess

from binary import ROOT

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


def test_every_promise_names_a_test_that_exists():
    search = ["git", "grep", "-ohE", r"(fn|def) \w+", "--", "*.rs", "*.py"]
    functions = set(subprocess.check_output(search, cwd=ROOT, text=True).split())
    rows = re.findall(r"^\| (?!Promise).* \| (.*) \|$", prose(ROOT / "docs/threat-model.md"), re.M)
    assert len(rows) > 20
    for row in rows:
        names = re.findall(r"`(\w+)`", row)
        assert names and set(names) <= functions, row
