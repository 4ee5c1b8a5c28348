"""Tiny repositories whose one requirement is `corelib`."""

import pytest

from tests.support import wheels
from tests.support.user import PYTHON, repository


def corelib(version, code="def fit(): return 1\n"):
    return wheels.wheel("corelib", version, {"corelib/__init__.py": f"VERSION = {version!r}\n{code}", "corelib/rare.py": ""})  # fmt: skip


@pytest.fixture
def index(serve):
    server = serve()
    server.publish(wheels.wheel("pip", "1.0"), wheels.wheel("setuptools", "50.0"), day="2017-01-01")
    server.publish(corelib("1.0", "def fit(): return 1\ndef old_fit(): return 1\n"), day="2025-07-01")
    server.publish(wheels.wheel("tabulate", "1.0"), day="2025-07-01")
    server.publish(corelib("2.0"), day="2026-03-01")
    return server


@pytest.fixture
def paper(user):
    def make(files):
        usual = {".python-version": PYTHON, "requirements.txt": "corelib\n"}
        user.recipe = repository(user.place / "my paper", usual | files, "2026-09-01")
        return user.recipe

    return make
