"""A folder that hosts one run's dashboard, with neither torch nor OpenCV."""

import shutil
from importlib import metadata
from pathlib import Path

import tomlkit

import dashboard
import pipeline
from dashboard.launch import OPTIONS
from pipeline.store.schema import LATEST

LIBRARIES = ("duckdb", "numpy", "pandas", "pillow", "plotly", "rich", "scipy", "streamlit[auth]")
_NOT_NEEDED = shutil.ignore_patterns(
    "__pycache__", "export", "datasets", "grading", "imaging", "intake", "learning", "steps", "study", "workflows"
)

_README = """\
# A fundusgap dashboard

    pip install -r requirements.txt
    streamlit run streamlit_app.py

That serves this machine alone. For others, put an HTTPS proxy in front, or deploy this folder on Streamlit
Community Cloud with `streamlit_app.py` as the main file. Whoever can reach it can see it, until
`.streamlit/secrets.toml` has Streamlit's `[auth]` section and a list of who may sign in:

    [access]
    emails = ["reviewer@example.org"]
"""


def write_bundle(run: Path, study: str, folder: Path) -> None:
    """The run keeps its id and its study's name, so a link needs only its host changed."""
    for package in (dashboard, pipeline):
        shutil.copytree(
            package.__path__[0], folder / package.__name__, ignore=_NOT_NEEDED, copy_function=shutil.copyfile
        )
    results = folder / "artifacts" / study
    shutil.copytree(run, results / run.name)
    (folder / ".streamlit").mkdir()
    config = tomlkit.document()
    for name, value in OPTIONS.items():
        config.add(tomlkit.key(name.split(".")), tomlkit.item(value))
    texts = {
        results / LATEST: f"{run.name}\n",
        folder / "requirements.txt": "".join(
            f"{name}=={metadata.version(name.partition('[')[0])}\n" for name in LIBRARIES
        ),
        folder / ".streamlit" / "config.toml": config.as_string(),
        folder / ".gitignore": ".streamlit/secrets.toml\n__pycache__/\n",
        folder / "streamlit_app.py": "from dashboard.app import main\n\nmain()\n",
        folder / "README.md": _README,
    }
    for path, text in texts.items():
        path.write_text(text, encoding="utf-8")
