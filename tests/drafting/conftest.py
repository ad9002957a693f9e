import pytest

from tests.drafting.designer import Designer


@pytest.fixture
def designer(project):
    return Designer(project)
