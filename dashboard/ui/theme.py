"""Streamlit remembers the light or dark theme by the path that was loaded, so a link to another page would lose it."""

import json
from collections.abc import Iterable

import streamlit as st

# Its key in the browser's storage is stActiveTheme-PATH-vVERSION. What it stores for one path is stored for all.
_SCRIPT = """<script>
if (!window.fgTheme) {
  window.fgTheme = true;
  const setItem = Storage.prototype.setItem;
  const paths = PAGES.map(page => new URL("./" + page, location.href).pathname);
  Storage.prototype.setItem = function (key, value) {
    const [, prefix, version] = /^(stActiveTheme-).*(-v\\d+)$/.exec(key) ?? [];
    for (const name of [key, ...(prefix ? paths.map(path => prefix + path + version) : [])]) {
      setItem.call(this, name, value);
    }
  };
}
</script>"""


def share_theme(url_paths: Iterable[str]) -> None:
    st.html(_SCRIPT.replace("PAGES", json.dumps(list(url_paths))), unsafe_allow_javascript=True)
