"""fundusgap's code lies in the packages `pipeline` and `dashboard`, which a user's own file of that name would hide."""

import sys
from importlib.util import find_spec
from pathlib import Path


def require_own(package: str) -> None:
    """Looks without importing, which would run the user's file."""
    loaded = sys.modules.get(package)
    spec = loaded.__spec__ if loaded else find_spec(package)
    if spec is None:
        return
    found = Path(spec.origin or next(iter(spec.submodule_search_locations or ()), package)).resolve()
    if found != Path(__file__).resolve().parents[1] / package / "__init__.py":
        place = found.parent if found.name == "__init__.py" else found
        raise ImportError(
            f"{place} hides fundusgap's own package `{package}`. "
            f"Rename yours, for example to my_{place.name}, or work in another folder, and start Python again.",
            name=package,
        )
