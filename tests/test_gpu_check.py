"""`make gpu-check`, as far as a processor can show it."""

import os
import re
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch

from benchmarks.gpu_check import page
from benchmarks.gpu_check.__main__ import main
from benchmarks.gpu_check.checking import PROCESSOR, Failed, Finding, Scale, difference, require_packages
from tests.tiny import ENVIRONMENT

NOT_ON_A_BARE_MACHINE = ["duckdb", "streamlit", "plotly", "pydantic", "tomlkit", "python_calamine", "pydicom", "ot"]
FOR_A_GPU = {
    "A step does not wait for the GPU",
    "Running out of memory names a fix",
    "paper's classifier: compiled training",
}


def verdicts(text):
    return dict(re.findall(r"^(\S.{37}) (passed|FAILED|not checked)", text, re.MULTILINE))


def test_every_check_passes_on_the_processor_of_a_bare_machine(tmp_path):
    command = sys.executable, "-m", "tests.gpu_check", tmp_path / "page.txt", *NOT_ON_A_BARE_MACHINE
    ended = subprocess.run(command, env=ENVIRONMENT | {"HF_HUB_OFFLINE": "1"}, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    text = (tmp_path / "page.txt").read_text()
    found = {name.strip(): verdict for name, verdict in verdicts(text).items()}
    assert found == {name: "not checked" if name in FOR_A_GPU else "passed" for name in page.CHECKS}
    assert text in ended.stdout and len(text.splitlines()) <= 60
    assert all(words in text for words in ("This is no GPU", "SYNTHETIC", "RANDOM"))


@pytest.mark.skipif(torch.cuda.is_available() or torch.backends.mps.is_available(), reason="needs no GPU")
def test_without_a_gpu_it_says_so(capsys, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")  # so that the check's own setting is undone
    assert main([]) == 0 and "finds no GPU here, so nothing was checked" in capsys.readouterr().out
    assert main(["--device", "cuda"]) == 2


@pytest.mark.parametrize("found", [[1.0, 2.01], [1.0, np.nan], [1.0]])
def test_another_result_than_the_processors_fails(found):
    assert difference([np.array([1, 2.001])], [np.array([1.0, 2.0])], 1e-3) == pytest.approx(5e-4)
    with pytest.raises(Failed):
        difference([np.ones(2), np.array(found)], [np.ones(2), np.array([1.0, 2.0])], 1e-3)


def test_a_failure_or_a_missing_library_is_listed_and_the_rest_still_run(tmp_path, monkeypatch):
    checks = {
        "Broken": lambda bench: (bench.folder / "absent").read_bytes(),
        "Optional": lambda bench: require_packages("no_such_library"),
        "Sound": lambda bench: Finding(1e-6, None, 100, 250),
    }
    monkeypatch.setattr(page, "CHECKS", checks)
    assert not page.check_all(PROCESSOR, Scale(), tmp_path / "page.txt")
    text = (tmp_path / "page.txt").read_text()
    assert list(verdicts(text).values()) == ["FAILED", "not checked", "passed"]
    assert re.search(r"Sound +passed +1e-06 +100\.0 +250\.0 +2\.5", text)
    assert "No such file or directory: 'absent'" in text and "no_such_library is not installed" in text


def test_the_page_is_written_when_time_runs_out(tmp_path, monkeypatch):
    ended, pages = threading.Event(), []
    monkeypatch.setattr(page, "MOST_SECONDS", 0)
    monkeypatch.setattr(page, "CHECKS", {"Endless": lambda bench: ended.wait(60) and Finding()})
    monkeypatch.setattr(os, "_exit", lambda _: (pages.append((tmp_path / "page.txt").read_text()), ended.set()))
    page.check_all(PROCESSOR, Scale(), tmp_path / "page.txt")
    assert "Endless (not checked): time ran out" in pages[0]
