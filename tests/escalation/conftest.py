import pytest

from tests.support.climbing import Climb


@pytest.fixture
def climb(project):
    with Climb(project) as made:
        yield made
