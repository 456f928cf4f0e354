import gzip
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pytest

from pipeline.core.problems import InputError
from pipeline.store.reader import Run, find_studies, latest_run, list_runs, locate_run
from pipeline.store.schema import TABLES
from pipeline.store.tables import Tables
from pipeline.store.writer import draft_run


def publish(folder, **scores):
    rows = ({"model": model, "image_id": "a", "score": score} for model, score in scores.items())
    with draft_run(folder) as draft:
        return draft.publish(Tables(predictions=rows))


def test_a_new_run_lands_while_the_old_one_is_open_and_leaves_it_alone(tmp_path):
    first = publish(tmp_path, m=0.25)
    reader, before = Run(first), (first / "results.duckdb").read_bytes()
    second = publish(tmp_path, m=0.75)
    assert latest_run(tmp_path) == second.name
    assert list_runs(tmp_path) == [second.name, first.name]
    assert [run.table("predictions")["score"].item() for run in (reader, Run(locate_run(tmp_path)))] == [0.25, 0.75]
    assert (first / "results.duckdb").read_bytes() == before


def test_a_draft_is_never_seen_and_an_interrupted_one_leaves_nothing(tmp_path):
    first = publish(tmp_path, m=0.25)
    with pytest.raises(KeyboardInterrupt), draft_run(tmp_path) as draft:
        (draft.folder / "results.duckdb").touch()
        assert list_runs(tmp_path) == [first.name]
        raise KeyboardInterrupt
    assert {entry.name for entry in tmp_path.iterdir()} == {first.name, "latest"}


def test_a_full_disk_gets_a_message_and_leaves_the_last_run(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    first = publish(tmp_path, m=0.25)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        publish(tmp_path, m=0.75)
    assert (latest_run(tmp_path), list_runs(tmp_path)) == (first.name, [first.name])


def test_threads_that_share_a_run_each_get_their_own_rows(tmp_path):
    run = Run(publish(tmp_path, **{f"m{number}": number for number in range(20)}))
    with ThreadPoolExecutor(8) as pool:
        scores = pool.map(lambda number: run.table("predictions", model=f"m{number % 20}")["score"].item(), range(400))
    assert list(scores) == [number % 20 for number in range(400)]


def test_text_is_never_sql_and_nan_is_null(tmp_path):
    folder = publish(tmp_path, **{"x' OR '1'='1": 0.5, "other": float("nan")})
    assert Run(folder).table("predictions", model="x' OR '1'='1")["score"].tolist() == [0.5]
    assert (
        duckdb.execute(f"ATTACH '{folder}/results.duckdb' AS n (READ_ONLY); FROM n.predictions").fetchall()[1][2]
        is None
    )


def test_a_folder_of_studies_must_be_narrowed_to_one(tmp_path):
    publish(tmp_path / "a"), publish(tmp_path / "b")
    assert list(find_studies(tmp_path)) == ["a", "b"]
    with pytest.raises(InputError, match="several studies"):
        locate_run(tmp_path)


def test_a_later_format_is_refused_not_misread(tmp_path):
    folder = publish(tmp_path)
    with duckdb.connect(folder / "results.duckdb") as connection:
        connection.execute("UPDATE meta SET value = '99' WHERE key = 'format_version'")
    with pytest.raises(InputError, match="its format is 99"):
        Run(folder)


def test_a_run_stored_in_format_1_opens_whole(tmp_path):
    """The fixture is a frozen run of invented photographs. Never write it anew."""
    file = tmp_path / "results.duckdb"
    file.write_bytes(gzip.decompress((Path(__file__).parent / "format_1.duckdb.gz").read_bytes()))
    with duckdb.connect(file, read_only=True) as connection:
        stored = {name: connection.table(name).df() for (name,) in connection.execute("SHOW TABLES").fetchall()}
    run = Run(tmp_path)
    assert len(stored["images"]) == 40
    for name, rows in stored.items():
        assert list(rows) == list(TABLES[name])[: len(rows.columns)]
        assert run.table(name, list(rows)).astype(str).equals(rows.astype(str)), name


@pytest.mark.parametrize("pointer", ["20991231-000000-000000", "", "\0\0", None])
def test_where_latest_names_no_run_the_newest_that_is_left_opens(tmp_path, pointer):
    publish(tmp_path)
    newest = publish(tmp_path)
    (tmp_path / "latest").unlink()
    if pointer is not None:
        (tmp_path / "latest").write_text(pointer)
    assert locate_run(tmp_path) == newest


def test_a_study_whose_runs_were_all_deleted_holds_no_results(tmp_path):
    shutil.rmtree(publish(tmp_path))
    assert not find_studies(tmp_path)


@pytest.mark.parametrize("kept", [0, 0.001, 0.5, 0.9])
def test_a_database_that_was_cut_short_is_called_damaged(tmp_path, kept):
    file = publish(tmp_path, **{f"m{number}": number for number in range(20)}) / "results.duckdb"
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    with pytest.raises(InputError, match="is damaged"):
        Run(file.parent).verify()


def test_the_draft_of_a_killed_command_is_deleted_by_the_next_and_a_live_one_is_not(tmp_path):
    code = f"from pipeline.store.writer import *\nwith draft_run(Path({str(tmp_path)!r})): os._exit(1)"
    subprocess.run([sys.executable, "-c", code], check=False)
    (killed,) = tmp_path.glob(".draft-*/")
    (tmp_path / ".draft-of-my-paper").mkdir()
    with draft_run(tmp_path) as live:
        publish(tmp_path)
        assert live.folder.is_dir() and not killed.exists()
    assert [entry.name for entry in tmp_path.glob(".*")] == [".draft-of-my-paper"]


def test_a_users_own_connection_is_no_damage(tmp_path):
    folder = publish(tmp_path, m=0.25)
    with duckdb.connect(folder / "results.duckdb"), pytest.raises(InputError, match="open for writing elsewhere"):
        Run(folder)
    with duckdb.connect(folder / "results.duckdb", read_only=True):
        assert Run(folder).table("predictions")["score"].tolist() == [0.25]


def test_a_flipped_byte_in_any_block_is_called_damage_by_each_way_to_read_a_run(tmp_path):
    def carry_over(run):
        with draft_run(tmp_path / "later") as draft:
            draft.carry_over(run, ["predictions"])

    whole = (publish(tmp_path, **{f"m{number}": number for number in range(20)}) / "results.duckdb").read_bytes()
    headers, block = 3 * 4096, 256 * 1024
    for place in (0, 9, 4096, 8200, *range(headers + 100, len(whole), block)):
        damaged = tmp_path / f"flipped at {place}"
        damaged.mkdir()
        (damaged / "results.duckdb").write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        for read in (lambda run: Run(run).verify(), carry_over):
            with pytest.raises(InputError, match="is damaged"):
                read(damaged)
