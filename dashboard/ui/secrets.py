"""Where the secrets for signing in lie, and what they ask for."""

import os
import stat
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from pathlib import Path
from typing import Any

from streamlit.runtime.secrets import Secrets

from pipeline.store.reader import find_studies

SECRETS = "secrets.toml"
_SIGN_IN_KEYS = {"auth", "access", "emails", "cookie_secret", "redirect_uri", "server_metadata_url"}


class SignIn(Enum):
    """The last two admit nobody, for the reason that is their value."""

    OFF = "off"
    ON = "on"
    UNREADABLE = "its secrets.toml cannot be read. Mend its syntax, and save it as UTF-8"
    NO_AUTH = "its secrets.toml is about signing in, but has no [auth] section. Mend that heading"


def sign_in_of(secrets: Secrets, files: Sequence[str]) -> SignIn:
    """`files` are those that `secrets` reads. Streamlit does not tell unreadable ones apart from there being none."""
    try:
        if not secrets.load_if_toml_exists():
            return SignIn.UNREADABLE if any(Path(file).exists() for file in files) else SignIn.OFF
    except (OSError, ValueError):
        return SignIn.UNREADABLE
    if _SIGN_IN_KEYS.isdisjoint(_keys(secrets.to_dict())):
        return SignIn.OFF
    return SignIn.ON if isinstance(secrets.get("auth"), Mapping) else SignIn.NO_AUTH


def sign_in_files_beside(results: Path) -> list[Path]:
    """The secrets files about signing in that lie in the results' folders or above them, the nearest last."""
    folders = [results.resolve(), *(study.resolve() for study in find_studies(results).values())]
    above = [*results.absolute().parents, *(parent for folder in folders for parent in folder.parents)]
    files = [folder / ".streamlit" / SECRETS for folder in sorted({*above, *folders}, key=lambda path: path.parts)]
    files += [folder / SECRETS for folder in dict.fromkeys([folders[0].parent, *folders])]
    return [file for file in filter(os.path.isfile, files) if _is_about_sign_in(file) and not _left_by_a_stranger(file)]


def _is_about_sign_in(file: Path) -> bool:
    """Whether a secrets file has sign-in keys. A file that cannot be read counts as having them."""
    try:
        return not _SIGN_IN_KEYS.isdisjoint(_keys(tomllib.loads(file.read_text(encoding="utf-8"))))
    except (OSError, ValueError):
        return True


def _left_by_a_stranger(file: Path) -> bool:
    """Anyone can write to a folder such as /tmp."""
    entry = file.parent if file.parent.name == ".streamlit" else file
    return bool(entry.parent.stat().st_mode & stat.S_ISVTX) and entry.lstat().st_uid != os.getuid()


def _keys(section: Mapping[str, Any]) -> Iterator[str]:
    for key, value in section.items():
        yield key.casefold()
        if isinstance(value, Mapping):
            yield from _keys(value)
