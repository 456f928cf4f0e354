from itertools import chain, combinations, product

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.analysis.sites.disclosure import shareable_groups


def shareable(cells, *attributes):
    """Each cell is its patients with glaucoma, those without, and then its level of each attribute."""
    patients = [(label, *levels) for *sizes, levels in cells for label in (0, 1) for _ in range(sizes[1 - label])]
    glaucoma, *columns = map(np.array, zip(*patients, strict=True))
    members = {
        name: {level: column == level for level in dict.fromkeys(column.tolist()) if level != "-"}
        for name, column in zip(attributes, columns, strict=True)
    }
    return glaucoma == 1, shareable_groups(glaucoma == 1, members)


def levels(cells, *attributes):
    return "".join(level for _, level in shareable(cells, *attributes)[1])


def test_a_level_needs_ten_patients_of_each_label():
    assert levels([(10, 10, "a"), (10, 10, "b")], "x") == "ab"
    assert levels([(30, 90, "a"), (9, 90, "b"), (9, 90, "c")], "x") == "a"


def test_a_small_level_is_hidden_together_with_the_next_smallest():
    assert levels([(40, 90, "a"), (20, 50, "b"), (3, 50, "c")], "x") == "a"
    assert levels([(40, 90, "a"), (3, 50, "b")], "x") == ""


def test_the_patients_with_no_value_are_a_group_too():
    assert levels([(40, 90, "a"), (20, 50, "b"), (0, 1, "-")], "x") == "a"


def test_an_attribute_is_withheld_where_it_differs_from_another_in_a_few_patients():
    assert levels([(30, 30, "ax"), (30, 30, "by"), (1, 0, "ay")], "camera", "clinic") == "ab"
    assert levels([(30, 30, "ax"), (30, 30, "by"), (10, 10, "ay")], "camera", "clinic") == "abxy"
    # Only the sum of two levels gives this patient away.
    cells = [(15, 15, "ax"), (15, 15, "ay"), (15, 15, "bx"), (15, 15, "by"), (30, 30, "cz"), (1, 0, "az")]
    assert levels(cells, "camera", "clinic") == "abc"


@settings(max_examples=150)
@given(st.lists(st.tuples(*[st.sampled_from([0, 0, 1, 6, 12, 25])] * 2), min_size=9, max_size=9))
def test_no_difference_of_shared_groups_has_fewer_than_ten_patients_of_a_label(sizes):
    cells = [(*size, level) for size, level in zip(sizes, product("ab-", "xyz"), strict=True)] + [(10, 10, "ax")]
    glaucoma, groups = shareable(cells, "first", "second")
    known = [np.ones(len(glaucoma), bool)]
    for attribute in ("first", "second"):
        flags = [members for (name, _), members in groups.items() if name == attribute]
        for chosen in chain.from_iterable(combinations(flags, count + 1) for count in range(len(flags))):
            known += [np.any(chosen, axis=0), ~np.any(chosen, axis=0)]
    for outer, inner, label in product(known, known, (glaucoma, ~glaucoma)):
        if not (inner & ~outer & label).any():
            assert not 0 < (outer & ~inner & label).sum() < 10
