import os

import pytest
from support.profiles import User


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


@pytest.fixture(autouse=True)
def _without_the_developers_profiles(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)


@pytest.fixture(autouse=True)
def _with_preloads_allowed(monkeypatch):
    """The address sanitizer refuses to start if LD_PRELOAD puts a library ahead of its own."""
    monkeypatch.setenv("ASAN_OPTIONS", f"verify_asan_link_order=0:{os.getenv('ASAN_OPTIONS', '')}")
