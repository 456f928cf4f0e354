import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from benchmarks.browser import PATIENCE_SECONDS, free_port, settle, started
from benchmarks.timing import COMMAND
from dashboard.launch import APP, LOOPBACK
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
    """It is started in another folder than the one with its secrets."""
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
        shutil.copytree(studies / "invented", folder / "artifacts/invented")
        with dashboard(folder / "artifacts", tmp_path_factory.mktemp("elsewhere"), port) as server:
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
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("h1")).to_have_text("Sign in to see these results", timeout=PATIENCE_SECONDS * 1000)


AUTH = ("[auth]", 'cookie_secret = "only for this test"')


@pytest.fixture
def start(tmp_path, studies, monkeypatch, fundusgap):
    """The command up to its server, in an empty folder. The studies a and b lie in project/artifacts."""
    for study in "ab":
        shutil.copytree(studies / "scores", tmp_path / "project/artifacts" / study)
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setattr("streamlit.web.cli.main", lambda *_, **__: None)
    monkeypatch.setattr("streamlit.config._config_options", None)
    return lambda results: fundusgap("dashboard", tmp_path / results, "--port", free_port())


@pytest.mark.parametrize("results", ["project/artifacts", "project/artifacts/a"])
@pytest.mark.parametrize(
    "secrets",
    [
        *(f"{folder}/.streamlit" for folder in ("elsewhere", "home", "project", "project/artifacts/a")),
        "project/artifacts",
    ],
)
def test_the_command_says_whether_sign_in_is_on_wherever_the_secrets_lie(tmp_path, start, results, secrets):
    assert start(results).out.startswith("Sign-in is off")
    file = write(tmp_path / secrets / "secrets.toml", *AUTH)
    assert start(results).out == f"Sign-in is on, by {file}.\n"
    write(file, "[Auth]")
    assert "admits nobody" in start(results).out


def test_studies_with_different_secrets_are_not_served_together(tmp_path, start):
    for study in "ab":
        write(tmp_path / f"project/artifacts/{study}/.streamlit/secrets.toml", *AUTH, f'client_id = "{study}"')
    assert start("project/artifacts").status == 2
    assert start("project/artifacts/a").out.startswith("Sign-in is on")


def test_a_server_that_passed_over_the_secrets_beside_its_results_shows_nothing(tmp_path, studies, visit):
    shutil.copytree(studies / "scores", tmp_path / "project/results")
    write(tmp_path / "project/.streamlit/secrets.toml", *AUTH)
    options = f"--server.address={LOOPBACK} --server.headless=true --browser.gatherUsageStats=false"
    port = free_port()
    command = [sys.executable, "-m", "streamlit", "run", str(APP), *options.split(), f"--server.port={port}"]
    with started([*command, "--", str(tmp_path / "project/results")], tmp_path, port) as server:
        text = visit(server.address).inner_text("body")
    assert "These results are closed" in text and "AUROC" not in text
