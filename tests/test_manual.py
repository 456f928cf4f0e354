"""The manual's task pages run as written and show what the commands print, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEVER_ENDING = ("fundusgap dashboard", "fundusgap grade")


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    (folder / "examples").symlink_to(ROOT / "examples")
    return folder


def printed_by(command, fundusgap, run_example, monkeypatch):
    program, *arguments = shlex.split(command)
    if program == "cd":
        monkeypatch.chdir(arguments[0])
    elif program == "python" and arguments[0].endswith("archive.py"):
        return subprocess.run([sys.executable, *arguments], check=True, capture_output=True, text=True).stdout
    elif program == "python":
        if not Path("artifacts", Path(arguments[0]).stem).exists():  # Two pages start with the clinic.
            run_example(arguments[0])
    elif program == "fundusgap":
        if arguments[0] == "export" and "--only" not in arguments:
            arguments += ["--only", "tables"]
        outcome = fundusgap(*arguments)
        assert outcome.status == 0, outcome.err
        return outcome.err + outcome.out
    else:
        subprocess.run(command, shell=True, check=True)
    return ""


def comparable(text, exact):
    """A network's last digits differ between processors."""
    return " ".join((text if exact else re.sub(r"−?\d[\d.e-]*", "#", text)).split())


@pytest.mark.parametrize(
    ("page", "exact"),
    [
        ("i-have-scores", True),
        ("i-have-an-archive", True),
        ("we-are-several-hospitals", True),
        ("writing-the-paper", True),
        ("i-have-a-model", False),
        ("i-have-photographs", True),
    ],
)
def test_a_task_page_runs_as_written_and_shows_real_output(clone, fundusgap, run_example, monkeypatch, page, exact):
    monkeypatch.chdir(clone)
    monkeypatch.setenv("COLUMNS", "80")
    blocks = re.findall(r"^```(sh|text|toml)\n(.*?)^```", (ROOT / f"docs/{page}.md").read_text("utf-8"), re.M | re.S)
    printed, compared, trained = None, 0, False
    for kind, block in blocks:
        if kind == "sh":
            trained = trained or block.startswith("fundusgap run")
            commands = [] if block.startswith(NEVER_ENDING) else block.replace("\\\n", "").splitlines()
            outputs = [printed_by(line, fundusgap, run_example, monkeypatch) for line in commands]
            printed = "\n".join(outputs) if commands else None
        elif printed is not None:
            real = printed if kind == "text" else Path(re.search(r"Wrote (\S+\.toml)", printed)[1]).read_text("utf-8")
            for line in block.splitlines():
                shown, found = (comparable(text, exact and not trained) for text in (line, real))
                assert shown in found, f"{line}\nis not in\n{real}"
                compared += 1
    assert compared > 3


def anchors(page):
    text = re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in re.findall(r"^#+ (.*)", text, re.M)}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert not broken


def test_the_readme_links_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
