import pandas as pd

from pipeline.stats.bands import levels_of, named_bands


def counts(values):
    return levels_of(pd.Series(values)).value_counts().to_dict()


def test_numbers_fall_into_quartiles_named_by_their_own_values():
    assert counts([str(age) for age in range(41, 81)]) == dict.fromkeys(
        ["41 to 50", "51 to 60", "61 to 70", "71 to 80"], 10
    )


def test_a_few_numbers_are_levels_in_either_decimal_mark():
    assert counts(["0,5", "0.5", "10", "2", "NA", None]) == {"0.5": 2, "2": 1, "10": 1}


def test_text_that_names_single_photographs_has_no_levels():
    assert levels_of(pd.Series([f"note {number}" for number in range(50)])) is None


def test_top_coded_ages_join_the_outer_bands():
    ages = ["<18", *map(str, range(52, 90)), "90+"]
    assert counts(ages) == dict.fromkeys(["<18 to 60", "61 to 70", "71 to 80", "81 to 90+"], 10)


def test_none_is_a_grade_and_letter_case_makes_no_level():
    assert counts(["None", "Mild", "mild", "Mild", "N/A", "1+"]) == {"1+": 1, "Mild": 3, "None": 1, "(other)": 0}


def test_named_bands_start_at_their_edges_and_do_not_guess_at_an_open_ended_age():
    ages = pd.Series(["39.9", "40", "60", "79", "80", "90+", "<18", "<40", "<=40", "70+", "NA", None])
    expected = ["under 40", "40 to under 60", *["60 to under 80"] * 2, *["80 and over"] * 2, *["under 40"] * 2]
    bands = named_bands(ages, [40, 60, 80])
    assert bands[:8].tolist() == expected and bands[8:].isna().all()
