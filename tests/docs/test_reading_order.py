"""docs/reading-order.md stays true of the source."""

import re

from binary import ROOT

PAGE = (ROOT / "docs/reading-order.md").read_text()
CORE = ROOT / "crates/core/src"


def section(title):
    return PAGE.split(f"## {title}\n")[1].split("\n## ")[0]


def test_all_that_can_allow_a_call_is_listed_and_is_short():
    links = re.findall(r"\]\(\.\./(crates/\w+/src/\S+?\.rs)\)", section("One call"))
    listed = {ROOT / link for link in links}
    deciding = {*CORE.glob("decide/*.rs"), *CORE.glob("ruling/*.rs")}
    assert {file.stem for file in deciding - listed} == {
        "final_answer",
        "organisation",
        "quotas",
        "scope",
        "strict",
        "tests",
    }
    assert sum(file.read_text().count("\n") for file in listed) <= 3000


def test_each_reason_code_is_raised_where_the_page_says():
    variants = re.findall(r'(\w+) = "([A-Z_]+)"', (CORE / "model/reason.rs").read_text())
    rows = re.findall(r"^\| (`[A-Z_].*?) \| (.*?) \|", section("Reason codes"), re.MULTILINE)
    places = {
        code: re.findall(r"`(\S+)`", files)
        for codes, files in rows
        for code in re.findall(r"[A-Z_]+", codes)
    }
    assert places.keys() == {code for _, code in variants}
    for variant, code in variants:
        for file in places[code]:
            assert f"Reason::{variant}" in (CORE / file).read_text(), (code, file)
