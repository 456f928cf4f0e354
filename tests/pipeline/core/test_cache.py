import ast
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import fundusgap
from pipeline.core import cache
from pipeline.core.problems import InputError
from pipeline.steps.segmentation import example
from pipeline.study.files import disc_of, photograph_of
from tests.drawing import checked, circle, cohort, save, speckles


@pytest.mark.parametrize("damage", [lambda content: content[:-9], lambda content: content.replace(b"\x07", b"\x08")])
def test_a_damaged_entry_is_computed_again(tmp_path, damage):
    kept = cache.Cache(tmp_path)
    kept.keep("kind", 1, lambda: np.full(9, 7))
    assert kept.keep("kind", 1, pytest.fail).sum() == 63
    kept.place("kind", 1).write_bytes(damage(kept.place("kind", 1).read_bytes()))
    assert kept.keep("kind", 1, lambda: "again") == "again"


def test_a_trainings_key_covers_every_module_that_it_imports():
    files, root = cache.source_files("pipeline.learning.trials"), Path(cache.__file__).parents[2]
    imported = {
        node.module
        for file in files
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("pipeline.")
    }
    assert {"pipeline.stats.auroc", "pipeline.config.settings"} <= imported
    assert {root / f"{name.replace('.', '/')}.py" for name in imported} <= files


def test_training_data_is_made_anew_after_any_edit_and_keys_trainings_by_its_content(tmp_path, monkeypatch):
    kept, member = cache.Cache(tmp_path), SimpleNamespace(digest="d", cropped=False)

    def key(code, level):
        monkeypatch.setattr(cache, "_code", lambda training: "as before" if training else code)
        return cache.digest(example(kept, member, (), lambda _: np.full((2, 2, 4), level, np.uint8)))

    assert key("first", 1) == key("a harmless edit", 1) != key("an edit to the crops", 2)


@pytest.mark.parametrize("change", ["replaced", "deleted", "mask replaced"])
def test_a_file_that_changes_after_the_check_stops_the_run_by_name(tmp_path, change):
    cohort(tmp_path / "a", 4, masks=True)
    photograph = next(iter(checked(tmp_path, "cohorts.a.segmentation = 'a/manifest.csv'")[0].photographs.values()))
    assert photograph_of(photograph).shape == (48, 64, 3)
    if change == "deleted":
        photograph.file.unlink()
    else:
        save(*((photograph.file, speckles("other")) if change == "replaced" else (photograph.disc_mask, circle(x=20))))
    for read in (photograph_of, disc_of):
        with pytest.raises(InputError, match=r"a/0r\.png or its mask was changed or removed"):
            read(photograph)


def test_a_cache_is_found_without_its_lock_file_and_other_programs_caches_are_left_alone(tmp_path):
    ours, theirs = cache.Cache(tmp_path / "study"), tmp_path / ".cache/pip/wheel"
    ours.keep("kind", 1, lambda: 7)
    for file in (theirs, ours.folder / "pip/wheel"):
        file.parent.mkdir(parents=True)
        file.touch()
    assert not (ours.folder / cache.LOCK).exists()
    assert list(fundusgap.cache(tmp_path, clear=True)) == [ours.folder]
    assert theirs.exists() and [entry.name for entry in ours.folder.glob("*/")] == ["pip"]
