import pytest

from tests.controller.repo import stock_repo


@pytest.fixture
def repo(project):
    return stock_repo(project)
