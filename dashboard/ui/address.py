"""The address holds the whole selection, so a link shows in any browser what its sender saw."""

from collections.abc import Callable, Mapping, Sequence
from urllib.parse import urlencode

import streamlit as st

Changes = Mapping[str, str | None]  # None removes a parameter.
OPEN = "open"
ON_EVERY_PAGE = ("study", "run", "prevalence")  # These follow a viewer, also through pages that do not use them.


class Gone(Exception):
    """The address names something that is not here. The page says so, and never shows a substitute."""

    def __init__(self, parameter: str, value: str) -> None:
        super().__init__(f"This link asks for the {parameter} “{value}”, which is not here.")


class Address:
    """One showing of a page: what the address asked for, and everything that the page then selected."""

    def __init__(self) -> None:
        self.asked = st.query_params.to_dict()
        self.selected = {key: self.asked[key] for key in ON_EVERY_PAGE if key in self.asked}
        self._is_drawn = False

    def read(self, parameter: str, options: Sequence[str], default: str | None = None) -> str:
        value = self.asked.get(parameter, options[0] if default is None else default)
        if value not in options:
            raise Gone(parameter, value)
        self.selected[parameter] = value
        return value

    def choose(
        self,
        label: str,
        parameter: str,
        options: Sequence[str],
        default: str | None = None,
        shown: Callable[[str], str] = str,
        resets: Sequence[str] = (),
        also: Callable[[str], Changes] = lambda value: {},
    ) -> str:
        """A list to pick from. Its options are plain text, unlike those of Streamlit's radio buttons.

        A new choice removes the parameters in `resets`, and makes the changes that `also` gives for it.
        """
        value = self.read(parameter, options, default)
        key = f"choose-{parameter}"
        st.session_state[key] = value

        def changed() -> None:
            self.change({parameter: st.session_state[key], **dict.fromkeys(resets), **also(st.session_state[key])})

        st.selectbox(label, options, format_func=shown, key=key, on_change=changed)
        return value

    def is_open(self, detail: str, parameters: Sequence[str]) -> bool:
        """Where the address does not list the open details, those are open whose own `parameters` it has."""
        if OPEN in self.asked:
            is_open = not {detail, "all"}.isdisjoint(self.asked[OPEN].split("_"))
        else:
            is_open = any(parameter in self.asked for parameter in parameters)
        if is_open:
            self.selected[OPEN] = "_".join([*self._open_details(), detail])
        return is_open

    def toggle(self, detail: str) -> None:
        self.change({OPEN: "_".join(sorted({*self._open_details()} ^ {detail})) or "none"})

    def _open_details(self) -> list[str]:
        return self.selected[OPEN].split("_") if OPEN in self.selected else []

    def change(self, changes: Changes) -> None:
        """For callbacks. Galleries start again, unless it is a page that turns or a detail that opens."""
        turning = all(key.endswith("page") or key == OPEN for key in changes)
        # A change can come before the page is drawn to its end, and so before it has selected all that was asked for.
        current = self.selected if self._is_drawn else self.selected | self.asked
        kept = {key: value for key, value in current.items() if turning or not key.endswith("page")}
        st.query_params.from_dict({key: value for key, value in (kept | dict(changes)).items() if value is not None})

    def spell_out(self) -> None:
        """Setting `st.query_params` would add a step to the browser's history, and Back would seem to do nothing."""
        self._is_drawn = True
        script = f"<script>history.replaceState(history.state, '', '?{urlencode(self.selected)}')</script>"
        st.html(script, unsafe_allow_javascript=True)  # urlencode leaves no quote, bracket or backslash.

    def carried(self) -> dict[str, str]:
        return {key: self.selected[key] for key in ON_EVERY_PAGE if key in self.selected}

    def link(self, page: str, **parameters: str) -> str:
        """To another page of the same run."""
        return f"./{page}?{urlencode(self.carried() | parameters)}"
