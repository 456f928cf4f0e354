"""Who may look. With an `[auth]` section in Streamlit's secrets, only the signed-in people that `[access]` lists."""

from collections.abc import Iterable, Mapping

import streamlit as st

from dashboard import markup


def admitted() -> bool:
    if not st.secrets.load_if_toml_exists() or "auth" not in st.secrets:
        return True
    if not st.user.is_logged_in:
        st.html(
            markup.heading(
                "Sign in to see these results", "Signing in ends on the overview: open your link again then."
            )
        )
        st.button("Sign in", on_click=st.login, type="primary")
        return False
    if is_listed(st.user.to_dict(), st.secrets.get("access", {}).get("emails", [])):
        return True
    st.html(markup.heading("This account has no access", "Ask whoever hosts these results to list its email address."))
    st.button("Sign out", on_click=st.logout)
    return False


def is_listed(user: Mapping[str, object], emails: Iterable[str]) -> bool:
    """Signing in proves only who someone is: with a public provider, that could be anyone."""
    listed = {email.casefold() for email in emails}
    return user.get("email_verified") is not False and str(user.get("email")).casefold() in listed
