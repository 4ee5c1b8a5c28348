"""The second process that writes bytecode while the checks import."""

import json
import os
import sys

import pytest

from tests.support.user import ROOT, until, write_files

pytestmark = pytest.mark.skipif(os.cpu_count() == 1, reason="needs a second core")

# The package goes on only once another process has compiled what it imports further down.
WAITING = """
import glob, os, time
deadline = time.monotonic() + 60
while len(glob.glob(os.path.dirname(__file__) + "/**/last*.pyc", recursive=True)) < 3:
    assert time.monotonic() < deadline, "nothing was compiled ahead"
    time.sleep(0.02)
if False:
    from . import unused
import big.inner.last_absolute as other
from .inner import (  # a comment, last_of_all
    last_relative as renamed,
)
"""


def run_check(user, files, **variables):
    many = {f"small{number}.py": "" for number in range(25)}
    program = f"def imports(ctx):\n    import {', '.join(name[:-3] for name in many)}, big\n"
    request = {"mark": "", "device": "cpu", "count": 1, "values": {}, "next": [], "source": "", "data": {}}
    request |= {"scratch": "", "tasks": [[str(user.place / "code/checks.py"), "imports", None, 120]]}
    code = write_files(user.place / "code", many | files | {"checks.py": program, "request.json": json.dumps(request)})
    runner = [sys.executable, ROOT / "resources/checks/runner.py"]
    answer = json.loads(user.run(code / "request.json", program=runner, env=variables).out)
    until(lambda: not user.processes())
    return answer, {path.name.partition(".")[0] for path in code.rglob("*.pyc")}


def test_what_is_certain_to_be_imported_is_compiled_ahead_and_nothing_else(user):
    files = {"big/__init__.py": WAITING, "big/unused.py": "", "big/last_of_all.py": "", "big/inner/__init__.py": ""}
    files |= {"big/inner/last_absolute.py": "", "big/inner/last_relative.py": "from ..last_of_all import *"}
    answer, compiled = run_check(user, files)
    assert (answer["status"], answer["started_programs"]) == ("passed", False)
    assert "unused" not in compiled


def test_a_module_that_cannot_be_compiled_fails_the_check_as_it_would_alone(user):
    answer, _compiled = run_check(user, {"big.py": "import broken", "broken.py": "def ("})
    assert (answer["status"], answer["text"].partition(":")[0]) == ("failed", "SyntaxError")


def test_an_environment_that_is_only_examined_gets_no_bytecode(user):
    files = {"big.py": "import time\ntime.sleep(0.5)\nimport later", "later.py": ""}
    answer, compiled = run_check(user, files, PYTHONDONTWRITEBYTECODE="1")
    assert (answer["status"], compiled) == ("passed", set())


def test_an_import_hook_may_name_the_arguments_of_the_loader(user):
    hook = "from importlib.machinery import SourceFileLoader as L\nL('a', 'a').source_to_code(data=b'', path='a')"
    assert run_check(user, {"big.py": hook})[0]["status"] == "passed"
