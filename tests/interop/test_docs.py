"""The manual leaves nothing out, its links lead somewhere, and the tests that it names exist."""

import json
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


def test_every_command_is_in_the_index(binary):
    usage = subprocess.check_output([binary, "--help"], text=True)
    commands = set(re.findall(r"^  ([a-z]+)  ", usage, re.M))
    listed = set(re.findall(r"`(?:sluicegate )?(\w+)", (ROOT / "docs/commands.md").read_text()))
    assert len(commands) > 20 and commands - listed == set()


def test_the_policy_tables_have_every_key_and_reason():
    schema = json.loads((ROOT / "crates/sluicegate/config.schema.json").read_text())
    tables = [schema, schema["$defs"]["server"], schema["$defs"]["contract"]]
    wanted = {key for table in tables for key in table["properties"]}
    wanted |= set(schema["properties"]["rules"]["items"]["properties"]["lifts"]["items"]["enum"])
    first_cells = re.findall(r"^\| ([^|]*)", prose(ROOT / "docs/policy.md"), re.M)
    assert wanted - set(re.findall(r"`\[*(\w+)", " ".join(first_cells))) == set()
