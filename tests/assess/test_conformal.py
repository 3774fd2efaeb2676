import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.dummy import DummyRegressor

import likelier as lk


@pytest.mark.parametrize(
    ("level", "reach"), [(0.5, 5), (0.7, 7), (0.71, 8), (0.9, 9), (0.91, np.inf)]
)
def test_the_interval_reaches_the_conformal_rank(level, reach):
    # A model that always says 0 has the errors 1, ..., 9 on any folds.
    zero = DummyRegressor(strategy="constant", constant=0.0)
    model = lk.Conformal(zero).fit(np.zeros((9, 1)), np.arange(1.0, 10) * (-1) ** np.arange(9))
    assert_allclose(model.predict_interval([[0.0]], level), [[-reach, reach]])


def test_a_regressor_without_intervals_is_pointed_to_conformal():
    with pytest.raises(TypeError, match=r"SVR has no intervals.*Conformal"):
        lk.predict_interval(lk.SVR().fit([[0.0], [1.0]], [0.0, 1.0]), [[0.0]])
