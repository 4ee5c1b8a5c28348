"""Ready is said only of work that was seen, and only for as long as what it rested on is unchanged."""

import sys

import pytest

from tests.support import machines, wheels
from tests.support.papers import corelib, index, paper  # noqa: F401
from tests.support.user import RECIPE, UV, git, write_files

MAIN = "\nif __name__ == '__main__':\n    main()\n"


def test_a_crash_in_a_script_that_ends_well_fails_for_the_check_and_for_fix(user, paper):
    top = paper({"train.py": "", "run.sh": "python work.py\necho done", "work.py": "raise RuntimeError('no good')"})
    assert "no good" in user.auto("--check", "bash run.sh", code=1).check("command-1")["detail"]
    user.auto("--check", "python train.py")
    assert user.on_folder("fix", "--", "bash", "run.sh", cwd=top, code=1).ids() == ["no-fix-found"]


def test_a_script_that_activates_the_authors_environment_fails_and_names_it(user, paper):
    user.run("venv", "--python", sys.executable, user.place / "old", program=UV)
    paper({"train.py": "", "run.sh": f"source {user.place}/old/bin/activate\npython train.py"})
    (problem,) = user.auto("--check", "bash run.sh", code=1).json["problems"]
    assert f"{user.place}/old/bin/python" in problem["summary"]


def test_a_check_that_stays_on_the_cpu_is_not_ready_on_the_gpu(user, index):
    index.publish(wheels.toy("2.0"), wheels.wheel("numpy", "2.2.6"))
    user.tool("nvidia-smi", f"echo '{machines.NVIDIA_CSV}'")
    user.env["TOY_DEVICE"] = "cuda:0"
    user.write_recipe('devices = ["cuda"]')
    assert user.auto("--check", "python -c 'print(2 + 2)'", code=1).ids() == ["wrong-device"]
    prepares = '[[layers]]\nchecks = [{ command = "python -c pass", on_device = false }]'
    user.write_recipe(f'devices = ["cuda"]\n{prepares}')
    assert user.auto("--check", "").json["device"] == "cuda"


def test_a_release_that_hangs_is_no_cure(user, paper, index):
    index.publish(corelib("1.0", "import time\ntime.sleep(300)"), day="2025-07-01")
    top = paper({"train.py": "", "go.py": "from corelib import old_fit"})
    user.auto()
    user.on_folder("fix", "--patience", "2", "--", "python", "go.py", cwd=top, code=1)
    assert user.python("import corelib; print(corelib.VERSION)") == "2.0"


def test_a_crash_that_a_thread_outlives_fails_however_patient_the_check(user, index):
    index.publish(wheels.toy("2.0"), wheels.wheel("numpy", "2.2.6"))
    program = "import threading, time\nthreading.Thread(target=time.sleep, args=[300]).start()\nraise RuntimeError"
    path = write_files(user.place, {"main.py": program}) / "main.py"
    user.write_recipe(f'[[layers]]\nchecks = [{{ command = ["python", "{path}"], patience_s = 3 }}]', start=RECIPE)
    assert user.auto(code=1).check("command-1")["trial"]["ended"] == "crash"


@pytest.mark.parametrize(
    "program",
    [f"import corelib\ndef main(): corelib.old_fit(){MAIN}", "if __name__ == '__main__':\n    from corelib import old_fit"],
)  # fmt: skip
def test_with_no_check_what_fails_only_when_it_runs_is_mended(user, paper, program):
    paper({"train.py": program})
    assert user.auto().json["proof"] == "work"
    assert user.python("import corelib; print(corelib.VERSION)") == "1.0"


def test_a_declared_package_that_the_code_imports_and_cannot_have_is_incomplete(user, paper):
    paper({"requirements.txt": "corelib\nwithdrawn", "train.py": f"def main():\n    import withdrawn{MAIN}"})
    for outcome in (user.auto(code=4), user.on_folder("status", code=4), user.on_folder("verify", code=4)):
        assert "package-unobtainable" in outcome.ids("missing")


def test_a_project_that_got_few_of_its_packages_is_incomplete(user, paper):
    paper({"requirements.txt": "corelib\nlost-a\nlost-b\nlost-c", "train.py": "import corelib"})
    assert "package-unobtainable" in user.auto(code=4).ids("missing")


def test_a_setting_that_the_check_reads_makes_it_stale_wherever_it_lies(user, paper):
    top = paper({"train.py": "assert open('configs/data/mnist.yaml').read() == 'fine'", "configs/data/mnist.yaml": "fine"})  # fmt: skip
    user.auto("--check", "python train.py")
    write_files(top, {"configs/data/mnist.yaml": "broken"})
    git(top, "commit", "-qam", "Break it")
    assert user.on_folder("status", code=6).ids("drift") == ["code-changed"]
    git(top, "revert", "--no-edit", "HEAD")
    user.on_folder("status")


@pytest.mark.parametrize("name", ["tracked.yaml", "untracked.txt"])
def test_a_file_that_changes_while_the_check_runs_makes_it_stale(user, paper, name):
    waits = f"import os, time\nopen('{name}').read()\nprint('has read')\nwhile open('{name}').read() == 'a': time.sleep(0.05)"  # fmt: skip
    top = write_files(paper({"train.py": waits, "tracked.yaml": "a"}), {"untracked.txt": "a"})
    running = user.start(*user.auto_arguments("--check", "python train.py"))
    while "has read" not in running.stderr.readline():
        assert running.poll() is None
    (top / name).write_text("b")
    user.finish(running, 0)
    user.on_folder("status", code=6)


def test_a_deleted_module_file_shows_in_the_status(user, paper):
    paper({"train.py": "import corelib"})
    user.auto()
    (user.site / "corelib/rare.py").unlink()
    assert user.on_folder("status", code=1).ids() == ["files-missing"]


@pytest.mark.parametrize("check", ["python train.py", "sh -c 'cat \"$0\" && python -c pass' {data}"])
def test_a_deleted_dataset_outside_the_checkout_is_not_ready(user, paper, check):
    data = write_files(user.place / "datasets", {"set.csv": "1"}) / "set.csv"
    paper({"train.py": f"open({str(data)!r}).read()"})
    user.auto("--check", check.format(data=data))
    assert user.auto().check("command-1")["earlier"]
    data.unlink()
    assert user.on_folder("status", code=6).ids("drift") == ["data-missing"]
    user.on_folder("update", code=1)
    user.auto(code=1)


def test_a_part_of_a_large_dataset_that_is_deleted_makes_it_stale(user, paper):
    data = write_files(user.place / "set", {f"{number:04}.txt": "" for number in range(2100)})
    paper({"train.py": f"for number in range(2100):\n    open(f'{data}/{{number:04}}.txt').close()"})
    user.auto("--check", "python train.py")
    write_files(data, {"cache.idx": ""})
    user.on_folder("status")
    for name in ("2098.txt", "2099.txt"):
        (data / name).unlink()
    assert user.on_folder("status", code=6).ids("drift") == ["data-changed"]


@pytest.mark.parametrize("name", ["config.json", "mine.py"])
def test_a_setting_that_is_saved_back_and_an_untracked_script_count(user, paper, name):
    top = paper({"config.json": "{}", "run.sh": "python mine.py"})
    write_files(top, {"mine.py": "text = open('config.json').read()\nopen('config.json', 'w').write(text)"})
    user.auto("--check", "sh run.sh")
    write_files(top, {name: "broken ("})
    assert user.on_folder("status", code=6).ids("drift") == ["code-changed"]


def test_a_trainings_outputs_leave_it_ready(user, paper):
    program = """
import json, os, shutil
os.makedirs("experiments/run1", exist_ok=True)
runs = json.load(open("results.json"))
json.dump(runs + [1], open("results.json", "w"))
json.dump({}, open("experiments/run1/args.json", "w"))
os.makedirs("snapshots", exist_ok=True)
shutil.copy("train.py", "snapshots/train.py")
"""
    top = paper({"train.py": program, ".gitignore": "experiments", "results.json": "[]"})
    user.auto()
    user.run("run", user.folder, "--", "python", "train.py", cwd=top)
    assert (top / "experiments/run1/args.json").exists()
    assert (user.on_folder("status").json["status"], user.on_folder("status").json["proof"]) == ("ready", "work")
