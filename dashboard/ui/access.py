"""Who may look. With an `[auth]` section in Streamlit's secrets, only the signed-in people that `[access]` lists.

Secrets that cannot be read, or that only look like a sign-in, admit nobody.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import streamlit as st

from dashboard.views import markup

_SIGN_IN_KEYS = {"auth", "access", "emails", "cookie_secret", "redirect_uri", "server_metadata_url"}
_UNREADABLE = "its secrets.toml cannot be read. Mend its syntax, and save it as UTF-8"
_NO_AUTH = "its secrets.toml is about signing in, but has no [auth] section. Mend that heading"


def admitted() -> bool:
    secrets = _secrets()
    if secrets is not None and _SIGN_IN_KEYS.isdisjoint(_keys(secrets)):
        return True
    if secrets is None or not isinstance(secrets.get("auth"), Mapping):
        why = _UNREADABLE if secrets is None else _NO_AUTH
        st.html(markup.heading("These results are closed", f"Tell whoever hosts them that {why}."))
        return False
    if not st.user.get("is_logged_in"):
        st.html(
            markup.heading(
                "Sign in to see these results", "Signing in ends on the overview: open your link again then."
            )
        )
        st.button("Sign in", on_click=st.login, type="primary")
        return False
    access = secrets["access"] if isinstance(secrets.get("access"), Mapping) else {}
    if is_listed(st.user.to_dict(), access.get("emails", []), access.get("provider_owns_addresses") is True):
        return True
    line = "Ask whoever hosts these results to list its email address. Your provider must also have verified it."
    st.html(markup.heading("This account has no access", line))
    st.button("Sign out", on_click=st.logout)
    return False


def is_listed(user: Mapping[str, object], emails: object, provider_owns_addresses: bool = False) -> bool:
    """Signing in proves only who someone is: with a public provider, that could be anyone, under any address.

    An institution's own provider may not say whether it verified an address, since it gave that address out.
    """
    listed = {str(email).strip().casefold() for email in (emails if isinstance(emails, list) else [emails])}
    email, verified = user.get("email"), user.get("email_verified", provider_owns_addresses)
    return str(verified).casefold() == "true" and isinstance(email, str) and email.casefold() in listed - {""}


def _secrets() -> Mapping[str, Any] | None:
    """None where they exist but cannot be read, which Streamlit does not tell apart from there being none."""
    try:
        if st.secrets.load_if_toml_exists():
            return st.secrets.to_dict()
    except (OSError, ValueError):
        return None
    return None if any(Path(file).exists() for file in st.get_option("secrets.files")) else {}


def _keys(section: Mapping[str, Any]) -> Iterator[str]:
    for key, value in section.items():
        yield key.casefold()
        if isinstance(value, Mapping):
            yield from _keys(value)
