import pytest
from sklearn.base import clone


@pytest.fixture
def estimator(request):
    return clone(request.param)
