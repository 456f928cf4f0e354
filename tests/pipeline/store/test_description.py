from pipeline.config.screening import ScreeningSettings
from pipeline.store.description import Description
from pipeline.store.tables import meta

# As docs/results.md lists them, and as every release has stored them.
STORED = {
    "profile": "evaluate",
    "seed": "none",
    "synthetic": "false",
    "pseudonyms": "true",
    "settings": '{"seeds":2}',
    "screening": '{"prevalence": 0.05}',
    "folds": "5",
    "weights": "resnet",
    "weights_of_dinov2": "vit",
    "model_NAME model_": '{"sha256": "ab"}',
    "maps_of_NAME model_": "occlusion",
    "scored_from": "20260101",
    "scored_later_on_on": "cpu",
}
FIELDS = {
    "profile": "evaluate",
    "seed": None,
    "synthetic": False,
    "pseudonymised": True,
    "settings_json": '{"seeds":2}',
    "screening": ScreeningSettings(prevalence=0.05),
    "folds": 5,
    "weights": "resnet",
    "remedy_weights": {"dinov2": "vit"},
    "supplied_models": {"NAME model_": {"sha256": "ab"}},
    "map_methods": {"NAME model_": "occlusion"},
    "scored_from": "20260101",
    "added_cohorts": {"later_on": "cpu"},
}


def test_fields_are_stored_under_the_released_keys():
    assert {row["key"]: row["value"] for row in meta(**FIELDS)["meta"]} == STORED


def test_the_released_keys_are_read_into_fields_even_where_a_name_looks_like_a_key():
    description = Description.from_rows({"key": key, "value": value} for key, value in STORED.items())
    assert {name: getattr(description, name) for name in FIELDS} == FIELDS
    assert description.from_scores and description.settings == {"seeds": 2} and description.cropper is None
