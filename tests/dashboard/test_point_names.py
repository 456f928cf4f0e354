import numpy as np

from dashboard.figures.point_names import name_positions


def test_a_name_moves_away_from_a_point_or_an_edge_that_it_would_cross():
    assert name_positions(["alone"], np.array([[0.5, 0.5]])) == ["bottom right"]
    assert name_positions(["first", "below"], np.array([[0.5, 0.5], [0.56, 0.46]])) == ["top right", "bottom right"]
    assert name_positions(["cornered"], np.array([[1.0, 0.0]])) == ["top left"]
