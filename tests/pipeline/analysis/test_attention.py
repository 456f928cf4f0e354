from pipeline.analysis.attention import measure_attention
from pipeline.analysis.observations import Observations
from pipeline.store.tables import Tables


def test_each_measure_stands_beside_its_own_chance():
    keys = [{"image_id": name} for name in "ab"]
    maps = [(True, 0.8, 0.25, 0.5), (False, 0.4, 0.0, 0.25)]
    columns = "peak_in_disc", "mass_in_disc", "peak_chance", "disc_share"
    tables = Tables(
        cohorts=[{"cohort": "c"}],
        models=[{"task": "classification", "model": "m", "trained_on": ["c"]}],
        images=(key | {"label": "normal", "patient_group": key["image_id"]} for key in keys),
        splits=(key | {"task": "classification", "cohort": "c", "split": "test"} for key in keys),
        cams=(key | {"model": "m"} | dict(zip(columns, own, strict=True)) for key, own in zip(keys, maps, strict=True)),
    )
    rows = measure_attention(Observations(tables)).frame("attention")
    assert rows[["value", "chance"]].round(6).to_numpy().tolist() == [[0.5, 0.125], [0.6, 0.375]]
