import shutil

import pytest


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.heavy)


@pytest.fixture
def member(online_user):
    """The online user, whose projects and caches go with the test: each takes gigabytes."""
    yield online_user
    online_user.leave()
    for folder in (online_user.place / "projects", online_user.home / ".cache"):
        shutil.rmtree(folder, ignore_errors=True)
