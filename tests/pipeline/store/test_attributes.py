"""Which of a clinic's columns are stored."""

import duckdb
import numpy as np
import pandas as pd
import pytest

import fundusgap
from dashboard.views.case.details import facts
from dashboard.views.run_data import RunData
from pipeline.config.screening import ScreeningSettings
from pipeline.core.problems import InputError
from pipeline.store.attributes import personal_attributes
from pipeline.store.reader import Run

PATIENTS = 100
SURNAMES = ["Smith", "Garcia", "Chen", "Okafor"]
FULL_NAMES = [f"{first} {last}" for first in ("Ann", "Émile", "Li") for last in SURNAMES]


def each_patient(template):
    return [template.format(number) for number in range(PATIENTS)]


def is_stored(heading, values, photographs_each=2, with_patient_ids=True):
    values = np.resize(np.array(values, str), PATIENTS).repeat(photographs_each)
    ids = np.arange(len(values))
    images = pd.DataFrame({"image_id": ids, "patient_group": ids // photographs_each if with_patient_ids else ids})
    attributes = pd.DataFrame({"image_id": ids, "attribute": heading, "value": values})
    return not list(personal_attributes(attributes, images, ScreeningSettings()))


PERSONAL_HEADINGS = (
    "name surname patient_name lastname pt._name clinic_surname first nachname apellido prénom 姓名 dob d.o.b. "
    "yob birth_year dateofbirth geburtsdatum postcode zip plz address_1 e_mail phone_no mrn nhs_number record_id "
    "initials notes quality_comment"
)


@pytest.mark.parametrize("heading", PERSONAL_HEADINGS.split())
def test_a_personal_heading_is_not_stored_though_many_patients_share_its_values(heading):
    assert not is_stored(heading, SURNAMES) and not is_stored(heading, [1950, 1960])


@pytest.mark.parametrize(
    "values",
    [
        FULL_NAMES,
        [name.upper().replace(" ", "^") for name in FULL_NAMES],
        each_patient("Surname{}"),
        *([day] for day in ("2019-07-11", "11/07/19", "11.7.2019", "11 Jul 1950", "July 11, 1950", "1950年7月11日")),
        *([code] for code in ("19500711", "43657", "02139", "ZQ1 4AB", "K1A 0B1", "12 Mill Road")),
        *([contact] for contact in ("ann@example.org", "+44 20 7946 0000", "943 476 5919")),
        each_patient("70{:05d}"),
        ["ok"] * 90 + each_patient("Lives with her son, flat {}")[:10],
    ],
)
def test_personal_values_are_not_stored_under_a_heading_that_says_nothing(values):
    assert not is_stored("column_7", values)


def test_names_are_not_stored_where_no_patient_ids_show_that_they_are_one_persons():
    assert not is_stored("who", each_patient("Surname{}"), photographs_each=8, with_patient_ids=False)


@pytest.mark.parametrize(
    ("heading", "values"),
    [
        ("hospital_id", each_patient("{}")),
        ("age", ["1950-07-11", "1951-01-02"]),
        ("diagnosis", each_patient("Seen by Dr X on ward {} today")),
    ],
)
def test_personal_values_are_not_stored_under_an_ordinary_heading(heading, values):
    assert not is_stored(heading, values)


@pytest.mark.parametrize(
    ("heading", "values"),
    [
        ("age", [*range(18, 104), "90+", "unknown"]),
        ("age_at_first_visit", range(100)),
        ("sex_at_birth", ["F", "M"]),
        ("ethnicity", [*["White British"] * 96, "Black African", "Asian Indian", "Mixed Other", "NA"]),
        ("camera_name", ["Topcon Maestro", "Canon CR-2", "Zeiss Visucam 500"]),
        ("site_id", range(10001, 10012)),
        ("clinic", [f"Royal {name}" for name in FULL_NAMES]),
        ("family_history", ["yes", "no"]),
        ("number_of_drops", range(9)),
        ("axial_length", np.linspace(21, 29, 100)),
        ("disc_area_px", range(30000, 30100)),
        ("icd_code", ["H40.11", "H40.003", "Z01.00"]),
        ("lens", ["phakic"] * 70 + ["pseudophakic"] * 29 + ["aphakic"]),
        ("acuity", ["6/6", "6/9", "6/12", "20/200", "CF"]),
        ("subtype", ["Primary open-angle glaucoma, moderate stage, both eyes", "None"]),
        ("laterality_checked", ["yes"]),
        ("contact_lens", ["yes", "no"]),
        ("last_cct", range(10, 30)),
        ("first_language", ["Welsh", "English"]),
        ("region", ["North", "South", "East", "West", "Centre", "Islands", "Coast", "Hills"]),
    ],
)
def test_an_ordinary_attribute_is_stored(heading, values):
    assert is_stored(heading, list(values))


@pytest.fixture
def table():
    number = np.arange(40)
    rows = {"image": [f"{n}.jpg" for n in number], "cohort": "c", "model": "m", "label": number % 2}
    rows |= {"score": (number % 7 + 1) / 10, "patient": number // 2, "Sex": np.where(number < 20, "F", "M")}
    return pd.DataFrame(rows | {"Surname": np.where(number < 10, "Zqa", "Zqb"), "Birth year": 1931 + number // 2})


def test_nothing_of_a_personal_column_reaches_the_results_and_the_terminal_says_so(table, tmp_path, capsys):
    run = fundusgap.evaluate(table, tmp_path)
    assert "give no subgroups: surname, birth_year. To store one" in " ".join(capsys.readouterr().err.split())
    with duckdb.connect(run.folder / "results.duckdb", read_only=True) as connection:
        cells = [connection.table(name).fetchall() for (name,) in connection.execute("SHOW TABLES").fetchall()]
    assert not any(text in str(cells) for text in ("Zq", "'1931", "surname"))
    assert set(run.table("subgroups")["attribute"]) == {"source", "sex"}


def test_a_column_that_is_named_is_stored_and_shown(table, tmp_path):
    run = fundusgap.evaluate(table, tmp_path, attribute="SURNAME", bands={"Birth year": 1940})
    assert set(run.table("subgroups")["attribute"]) == {"source", "sex", "surname", "birth_year"}
    assert "surname" in set(facts(RunData(Run(run.folder)), run.table("images")["image_id"][0]).rows["name"])
    with pytest.raises(InputError, match="--attribute: there is no attribute 'iop'"):
        fundusgap.evaluate(table, tmp_path, attribute="iop")


def test_case_does_not_show_the_names_that_an_earlier_release_stored(table, tmp_path):
    run = fundusgap.evaluate(table, tmp_path, attribute="surname")
    image_id = run.table("images")["image_id"][0]
    run.close()
    with duckdb.connect(run.folder / "results.duckdb") as connection:
        connection.execute("UPDATE meta SET value = '{}' WHERE key = 'screening'")
    shown = set(facts(RunData(Run(run.folder)), image_id).rows["name"])
    assert "sex" in shown and "surname" not in shown
