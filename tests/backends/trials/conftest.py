import json
import subprocess
import sys

import pytest

from tests.support import wheels
from tests.support.guards import with_guard
from tests.support.server import Server
from tests.support.user import LABREADY, ROOT, User, write_files


class Lab:
    """One project for a whole module, since a trial does not change it. Each test has a checkout of its own."""

    def __init__(self, user, code):
        self.user, self.code, self.program = user, code, LABREADY

    def behind(self, guard):
        keeper = [sys.executable, ROOT / "resources/trial/keeper.py"]
        offered = json.loads(subprocess.check_output(with_guard(guard, keeper))) if sys.platform == "linux" else []
        if guard.replace("user-namespace", "overlay") not in [*offered, "none"] or sys.platform != "linux":
            pytest.skip(f"this machine has no {guard}")
        self.program = with_guard(guard, LABREADY)
        return self

    def start(self, *command, options=(), **more):
        arguments = ["try", self.user.folder, "--json", *options, "--", *command]
        return self.user.start(*arguments, cwd=self.code, program=self.program, **more)

    def run(self, files, *command, code=0, **more):
        """Returns the outcome, with the trial of its one check as `trial`."""
        write_files(self.code, files)
        outcome = self.user.finish(self.start(*(command or ("python", "main.py")), **more), code)
        outcome.trial = outcome.json["checks"][0]["trial"]
        return outcome


@pytest.fixture(scope="module")
def set_up_user(tmp_path_factory):
    server = Server(None)
    server.publish(wheels.toy("2.0"), wheels.wheel("pip", "1.0"), wheels.wheel("numpy", "2.2.6"))
    user = User(tmp_path_factory.mktemp("trials"), server)
    user.auto()
    yield user
    user.leave()
    server.close()


@pytest.fixture
def lab(set_up_user, tmp_path):
    return Lab(set_up_user, write_files(tmp_path / "my 代码", {"README.md": ""}))
