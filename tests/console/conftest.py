from contextlib import closing

import pytest

from binary import PATIENCE
from stage import Stage, chromium


@pytest.fixture
def stage(binary, tmp_path):
    with closing(Stage(binary, tmp_path)) as stage:
        yield stage


@pytest.fixture(scope="session")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A page on which a script's error, a breach of the CSP or an outside request is a failure."""
    faults = []
    with closing(browser.new_context()) as context:
        context.set_default_timeout(PATIENCE * 1000)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Policy" in said.text and faults.append(said.text))
        own = ("http://127.0.0.1:", "file:")
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        yield page
    assert not faults
