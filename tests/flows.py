def assert_each_box_is_the_one_before_less_its_exclusions(boxes):
    """And the results add up to the last stage."""
    stages = [box for box in boxes if box.kind == "stage"]
    for before, after in zip(stages, [*stages[1:], None], strict=True):
        branches = [box for box in boxes if box.parent == before.name]
        assert after is None or branches[-1] == after
        for count in ("photographs", "labelled", "glaucoma", "patients") if after else ("photographs", "glaucoma"):
            assert not branches or getattr(before, count) == sum(getattr(box, count) for box in branches), count
