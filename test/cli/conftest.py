import os

import pytest
from support.profiles import User


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


@pytest.fixture(autouse=True)
def _without_the_developers_profiles(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)
