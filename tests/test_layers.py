import subprocess
import sys

import pytest

from tests.drawing import write


def loaded_by(code):
    listing = subprocess.check_output([sys.executable, "-c", f"{code}\nimport sys; print(*sys.modules)"], text=True)
    return set(listing.splitlines()[-1].split())


@pytest.mark.parametrize(
    ("package", "forbidden"),
    [
        ("dashboard", {"torch", "cv2"}),
        ("pipeline.stats", {"torch", "cv2", "duckdb"}),
        ("pipeline.learning", {"duckdb", "ot", "streamlit"}),
    ],
)
def test_a_layer_imports_nothing_that_it_must_do_without(package, forbidden, monkeypatch):
    monkeypatch.setenv("POT_BACKEND_DISABLE_PYTORCH", "1")  # Else POT loads any torch that is installed.
    modules = f"pkgutil.walk_packages({package}.__path__, '{package}.')"
    loaded = loaded_by(f"import pkgutil, {package}\nfor each in {modules}: __import__(each.name)")
    assert not loaded & forbidden


def test_evaluate_imports_neither_torch_nor_opencv(tmp_path):
    table = write(tmp_path / "p.csv", "image,cohort,model,label,score", "a,c,m,1,0.9", "b,c,m,0,0.2")
    arguments = ["evaluate", str(table), "--out", str(tmp_path / "out")]
    loaded = loaded_by(f"from pipeline.cli import app; app({arguments}, standalone_mode=False)")
    assert "duckdb" in loaded and not loaded & {"torch", "cv2"}
