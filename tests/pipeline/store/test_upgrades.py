from pipeline.store.reader import Run
from pipeline.store.tables import Tables
from pipeline.store.upgrades import upgraded
from pipeline.store.writer import draft_run


def stored_and_upgraded(folder, **tables):
    with draft_run(folder) as draft:
        run = Run(draft.publish(Tables(**tables)))
    return run, upgraded(run, compute_statistics=None)


def test_a_shortcut_that_was_never_hidden_is_not_shown_to_harm(tmp_path):
    gaps = [{"model": model, "own_cohort": "a", "other_cohort": "b", "cause": "shortcut"} for model in ("old", "new")]
    causes = [gap | {"verdict": "costs", "finding": "It gives the label away on a."} for gap in gaps]
    stored, shown = stored_and_upgraded(tmp_path, causes=causes, explanations=[gaps[1] | {"measure": "disc_alone"}])
    assert shown.table("causes")["verdict"].tolist() == ["differs", "costs"]
    assert set(shown.table("causes")["finding"]) == {"It predicts glaucoma in a."}
    assert stored.table("causes")["verdict"].tolist() == ["costs", "costs"]


def test_crops_that_were_never_checked_say_only_whether_a_disc_was_found(tmp_path):
    origins = {"a": "predicted", "b": "not found", "c": "no segmenter", "d": "untrusted"}
    _, shown = stored_and_upgraded(
        tmp_path,
        crops=[{"image_id": image_id, "disc_origin": origin} for image_id, origin in origins.items()],
        disc_checks=[{"image_id": "d", "disc": "doubtful", "gradable": True}],
    )
    checks = {row["image_id"]: (row["disc"], row["gradable"]) for row in shown.rows("disc_checks")}
    assert checks == {"a": ("found", None), "b": ("not found", None), "d": ("doubtful", True)}
    assert not shown.warnings
