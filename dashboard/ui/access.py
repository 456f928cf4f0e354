"""Who may look. With an `[auth]` section in Streamlit's secrets, only the signed-in people that `[access]` lists.

Secrets that cannot be read, that only look like a sign-in, or that the server has passed over, admit nobody.
"""

from collections.abc import Mapping
from pathlib import Path

import streamlit as st

from dashboard.ui.secrets import SignIn, sign_in_files_beside, sign_in_of
from dashboard.views import markup

_NOT_READ = (
    "the server has not read the secrets.toml that lies with them. Start it again, with “fundusgap dashboard” or from "
    "the folder that holds .streamlit"
)


def admitted(results: Path) -> bool:
    sign_in = sign_in_of(st.secrets, st.get_option("secrets.files"))
    if sign_in == SignIn.OFF and not sign_in_files_beside(results):
        return True
    if sign_in != SignIn.ON:
        why = _NOT_READ if sign_in == SignIn.OFF else sign_in.value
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
    access = st.secrets["access"] if isinstance(st.secrets.get("access"), Mapping) else {}
    if is_listed(st.user.to_dict(), access.get("emails", []), access.get("provider_owns_addresses") is True):
        return True
    line = "Ask whoever hosts these results to list its email address. Your provider must also have verified it."
    st.html(markup.heading("This account has no access", line))
    offer_sign_out()
    return False


def offer_sign_out() -> None:
    if st.user.get("is_logged_in"):
        st.button("Sign out", on_click=st.logout)


def is_listed(user: Mapping[str, object], emails: object, provider_owns_addresses: bool = False) -> bool:
    """Signing in proves only who someone is: with a public provider, that could be anyone, under any address.

    An institution's own provider may not say whether it verified an address, since it gave that address out.
    """
    listed = {str(email).strip().casefold() for email in (emails if isinstance(emails, list) else [emails])}
    email, verified = user.get("email"), user.get("email_verified", provider_owns_addresses)
    return str(verified).casefold() == "true" and isinstance(email, str) and email.casefold() in listed - {""}
