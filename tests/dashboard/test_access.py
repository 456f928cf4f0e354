import subprocess
import sys

import pytest
from playwright.sync_api import expect

from benchmarks.browser import PATIENCE_SECONDS, free_port, settle, started
from benchmarks.timing import COMMAND
from dashboard.launch import LOOPBACK
from dashboard.ui.access import is_listed
from tests.dashboard.openid_provider import CLIENT, openid_provider
from tests.drawing import write
from tests.tiny import ENVIRONMENT

LISTED = "reviewer@example.org"


@pytest.mark.parametrize(
    ("user", "admitted"),
    [
        ({"email": "Reviewer@example.org", "email_verified": True}, True),
        ({"email": LISTED, "email_verified": "true"}, True),
        *(({"email": LISTED, "email_verified": no}, False) for no in (False, "false", "False", 0, None, "")),
        ({"email": LISTED}, False),
        ({"email": "other@example.org", "email_verified": True}, False),
        ({"email_verified": True}, False),
    ],
)
def test_only_listed_and_verified_addresses_are_admitted(user, admitted):
    assert is_listed(user, [LISTED, "None"]) is admitted


def test_a_provider_that_owns_its_addresses_need_not_verify_them_but_may_still_deny_one():
    assert is_listed({"email": LISTED}, LISTED, provider_owns_addresses=True)
    assert not is_listed({"email": LISTED, "email_verified": "false"}, LISTED, provider_owns_addresses=True)


def dashboard(studies, folder, port=None):
    return started([sys.executable, "-m", "fundusgap", "dashboard", str(studies), "--port"], folder, port)


@pytest.mark.parametrize(
    "secrets",
    [b'[auth]\ncookie_secret = "never closed', b'[Auth]\nclient_id = "a"'],
    ids=["syntax", "heading"],
)
def test_faulty_secrets_show_nothing(tmp_path, studies, visit, secrets):
    write(tmp_path / ".streamlit/secrets.toml").write_bytes(secrets)
    with dashboard(studies, tmp_path) as guarded:
        text = visit(f"{guarded.address}/classification?study=invented").inner_text("body")
    assert "These results are closed" in text and "AUROC" not in text and "never closed" not in text


def test_secrets_in_another_encoding_stop_the_server(tmp_path, studies):
    write(tmp_path / ".streamlit/secrets.toml").write_bytes("[auth] # é".encode("utf-16"))
    command = [*COMMAND, "dashboard", studies, "--port", str(free_port())]
    ended = subprocess.run(command, cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True, timeout=100)
    assert ended.returncode == 2 and "Save it as UTF-8" in ended.stderr


@pytest.fixture(scope="module")
def guarded(tmp_path_factory, studies):
    folder, port = tmp_path_factory.mktemp("guarded"), free_port()
    with openid_provider() as provider:
        write(
            folder / ".streamlit/secrets.toml",
            "[auth]",
            f'redirect_uri = "http://{LOOPBACK}:{port}/oauth2callback"',
            'cookie_secret = "only for this test, and long enough to sign with"',
            f'client_id = "{CLIENT}"',
            'client_secret = "only for this test"',
            f'server_metadata_url = "{provider.address}/.well-known/openid-configuration"',
            "[access]",
            f'emails = ["{LISTED}"]',
        )
        with dashboard(studies, folder, port) as server:
            yield server, provider


@pytest.mark.parametrize(
    ("email", "verified", "admitted"),
    [(LISTED, True, True), (LISTED, "false", False), ("stranger@example.org", True, False)],
)
def test_a_whole_sign_in(guarded, visit, email, verified, admitted):
    server, provider = guarded
    provider.claims, link = (
        {"email": email, "email_verified": verified},
        f"{server.address}/classification?study=invented",
    )
    page = visit(link)
    assert "Sign in to see these results" in page.inner_text("body") and "AUROC" not in page.inner_text("body")
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator("h1")).to_contain_text(
        "classifier" if admitted else "no access", timeout=PATIENCE_SECONDS * 1000
    )
    page.goto(link)
    assert ("AUROC" in settle(page).inner_text("body")) is admitted
