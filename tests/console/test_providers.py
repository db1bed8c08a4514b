"""Single sign-on with the habits that real providers document."""

import json
import subprocess

import pytest
from playwright.sync_api import expect

from binary import ROOT


@pytest.mark.parametrize("role", ["approver", "staff"])
def test_a_secret_goes_by_one_way_and_roles_may_be_only_in_the_access_token(stage, page, role):
    visitor = json.dumps({"sub": "lead", "realm_access": {"roles": [role]}})
    command = [ROOT / "target/tools/python/bin/python", ROOT / "tests/support/issuer.py", visitor]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as issuer:
        settings = f"""
            [oidc]
            issuer = "{issuer.stdout.readline().decode().strip()}"
            audience = "agents"
            claims.roles = "realm_access.roles"
            [oidc.approvers]
            client_id = "console"
            client_secret = "canary-client-secret"
            role = "approver\""""
        stage.edit(lambda text: text + settings)
        stage.serve()
        page.goto(stage.url)
        page.get_by_role("button", name="Use single sign-on").click()
        if role == "approver":
            expect(page.locator("#who")).to_contain_text("lead")
        else:
            expect(page.get_by_text("lacks the role")).to_be_visible()
            expect(page.get_by_role("navigation")).to_be_hidden()
