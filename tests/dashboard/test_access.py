import sys

import pytest

from benchmarks.browser import started
from dashboard.access import is_listed
from tests.drawing import write


@pytest.mark.parametrize(
    ("user", "admitted"),
    [
        ({"email": "Reviewer@example.org", "email_verified": True}, True),
        ({"email": "reviewer@example.org", "email_verified": False}, False),
        ({"email": "other@example.org"}, False),
        ({}, False),
    ],
)
def test_only_listed_and_verified_addresses_are_admitted(user, admitted):
    assert is_listed(user, ["reviewer@example.org"]) is admitted


def test_with_sign_in_configured_a_stranger_sees_no_result(tmp_path, studies, visit):
    write(tmp_path / ".streamlit/secrets.toml", "[auth]", 'cookie_secret = "only for this test"')
    with started([sys.executable, "-m", "pipeline.cli", "dashboard", str(studies), "--port"], tmp_path) as guarded:
        text = visit(f"{guarded.address}/classification?study=invented").inner_text("body")
    assert "Sign in to see these results" in text and "AUROC" not in text
