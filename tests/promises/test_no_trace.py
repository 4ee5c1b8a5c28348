"""The user's command does not change the user's files."""

import pytest

from tests.support.papers import index, paper  # noqa: F401
from tests.support.user import until, write_files

SAVES = {
    "checkpoints/last.ckpt": "import os\nos.makedirs('checkpoints', exist_ok=True)\nopen('checkpoints/last.ckpt', 'w').write('ten steps')",
    "../home/runs/last.ckpt": "import os\nassert not os.system('mkdir -p ~/runs && echo ten steps > ~/runs/last.ckpt')",
}  # fmt: skip


@pytest.mark.parametrize("checkpoint", SAVES)
def test_a_stored_check_never_overwrites_the_real_checkpoint(user, paper, checkpoint):
    top = paper({"train.py": SAVES[checkpoint]})
    user.auto("--check", "python train.py --steps 10")
    assert not (top / checkpoint).exists()
    write_files(top, {checkpoint: "a week of training"})
    for job in (["add", "tabulate"], ["update"], ["verify"], ["rollback"]):
        assert user.on_folder(*job).check("command-1")["trial"]["wrote"]
        assert (top / checkpoint).read_text() == "a week of training"


def test_a_dry_run_of_fix_keeps_the_results(user, paper):
    top = paper({"train.py": "", "results.csv": "mine", "go.py": "open('results.csv', 'w')\nimport corelib\ncorelib.old_fit()"})  # fmt: skip
    user.auto("--check", "python train.py")
    outcome = user.on_folder("fix", "--dry-run", "--", "python", "go.py", cwd=top)
    assert (outcome.json["changes"][0]["to"], (top / "results.csv").read_text()) == ("1.0", "mine")


def test_a_second_try_does_not_pass_on_what_the_first_left(user, paper):
    paper({"train.py": "import os, corelib\nif not os.path.exists('out'):\n    os.mkdir('out')\n    corelib.never()"})
    assert "Trying again" in user.auto("--check", "python train.py", code=1).err
    user.auto("--check", "python train.py", code=1)


def test_a_killed_fix_takes_its_command_along(user, paper):
    top = paper({"train.py": "", "long.py": "import time\nprint('begun')\ntime.sleep(300)"})
    user.auto()
    fixing = user.start("fix", user.folder, "--json", "--", "python", "long.py", cwd=top)
    while "begun" not in fixing.stderr.readline():
        assert fixing.poll() is None
    fixing.kill()
    fixing.communicate()
    until(lambda: not user.processes())
    user.on_folder("fix", "--", "python", "train.py", cwd=top)
