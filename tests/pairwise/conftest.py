import pytest

from tests.pairwise import toys


@pytest.fixture(autouse=True)
def fresh_logs():
    toys.SOLVED.clear()
    toys.PREPARED.clear()
