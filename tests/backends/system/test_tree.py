"""Which processes count as ours. These tests only list them, so a fault here ends nobody's process."""

import os
import subprocess
import sys
import uuid

import pytest

from backends.system import tree


@pytest.fixture
def marked():
    """A waiting child, with the mark of the run that started it and its own."""
    run = uuid.uuid4().hex
    own = f"{run}.child"
    command = [sys.executable, "-c", "print(flush=True); input()"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={**os.environ, tree.MARK: own}
    ) as child:
        child.stdout.readline()
        yield child.pid, run, own
        child.communicate(b"\n")


def ids(mark):
    return [process.pid for process in tree.members(mark)]


def test_a_child_is_found_by_its_own_mark_and_by_that_of_its_run(marked):
    pid, run, own = marked
    assert pid in ids(own)
    assert pid in ids(run)


def test_a_mark_that_was_cut_short_finds_nobody(marked):
    _pid, run, own = marked
    assert ids(run[:4]) == []
    assert ids(own[:-1]) == []


def test_an_empty_mark_finds_nobody():
    assert ids("") == []
