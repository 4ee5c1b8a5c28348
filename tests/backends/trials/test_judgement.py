"""What a trial sees of a command's processes, and how it is judged."""

import sys
from pathlib import Path

import pytest

from tests.support.user import UV, write_files

pytestmark = pytest.mark.xdist_group("judgement")
GOES_ON = {"run.sh": "python main.py\necho done\n"}


@pytest.mark.parametrize(
    ("program", "words"),
    [
        ("raise RuntimeError('no good')", "RuntimeError: no good"),
        ("raise SystemExit(3)", "exit code 3"),
        ("import os; os._exit(4)", "exit code 4"),
        ("import ctypes; ctypes.CDLL(None).exit(5)", "exit code 5"),
        ("import ctypes; ctypes.string_at(0)", "crashed in compiled code"),
        ("import os; os.kill(os.getpid(), 9)", "was killed"),
        ("import sys; sys.excepthook = lambda *error: None\n1 / 0", "exit code 1"),
        ("import threading; threading.Thread(target=lambda: 1 / 0).start()", "ZeroDivisionError"),
        ("import multiprocessing; multiprocessing.Process(target=lambda: 1 / 0).start()", "ZeroDivisionError"),
        ("import os, sys\nif not sys.argv[1:]: os.system('python main.py child')\nelse: 1 / 0", "ZeroDivisionError"),
        ("import multiprocessing as m, sys; m.Process(target=lambda: sys.exit('fatal')).start()", "SystemExit: fatal"),
        ("import os, sys\nif not sys.argv[1:]: os.system('python -m main child')\nelse: sys.exit(6)", "exit code 6"),
        ("import os\nif __name__ == 'main': exit(7)\nos.system('python -c \"import main\"')", "exit code 7"),
        ("def broken(:", "SyntaxError"),
    ],
)
def test_a_crash_behind_a_script_that_goes_on_fails(lab, program, words):
    outcome = lab.run(GOES_ON | {"main.py": program}, "sh", "run.sh", code=1)
    assert outcome.trial["ended"] == "crash" and words in outcome.check("command")["detail"]
    assert "labready_watch" not in outcome.err.replace(outcome.check("command")["detail"], "")


@pytest.mark.parametrize(
    "script",
    [
        "python main.py > log.txt 2>&1; true",
        "PYTHONPATH=. python main.py; true",
        "python -I main.py; true",
        "(sleep 0.5; python main.py) > /dev/null 2>&1 &",
        "sed -i s/0.2/3/ main.py; nohup python -m main > log.txt 2>&1 &",
    ],
)
@pytest.mark.parametrize("guard", ["overlay", "none"])
def test_a_script_cannot_hide_a_crash(lab, script, guard):
    files = {"run.sh": script, "main.py": "import time\ntime.sleep(0.2)\nimport tabulate"}
    outcome = lab.behind(guard).run(files, "sh", "run.sh", code=1)
    assert outcome.ids() == ["module-not-installed"]
    assert f'File "{lab.code}/main.py", line 3' in outcome.check("command")["output"]


@pytest.mark.parametrize(
    "script",
    [
        "python -c 'import apex' 2>/dev/null || echo without apex; python main.py",
        "python -c 'raise SystemExit(1)' && echo never; python main.py",
        "python -m http.server --bind 127.0.0.1 0 & python main.py; sleep 0.5; kill $!",
        "python -m http.server --bind 127.0.0.1 0 & python main.py",
        "python -m pip show apex 2>/dev/null || echo without apex; python main.py",
        "conda activate paper\nsource ~/no.sh\npython main.py",
    ],
)
def test_a_question_and_a_helper_that_is_stopped_are_no_crash(lab, script):
    pool = "import multiprocessing, os\nwith multiprocessing.Pool(2) as pool: pool.map(os.stat, ['.'])"
    outcome = lab.run({"run.sh": script, "main.py": pool}, "sh", "run.sh")
    assert (outcome.trial["ended"], outcome.json["proof"], lab.user.processes()) == ("exit", "work", [])


@pytest.mark.parametrize("line", ["python main.py", "PYTHONPATH=. python main.py"])
def test_another_environments_python_is_named(lab, tmp_path, line):
    lab.user.run("venv", "--python", sys.executable, tmp_path / "old", program=UV)
    files = {"run.sh": f". {tmp_path}/old/bin/activate\n{line}", "main.py": "import time; time.sleep(2)"}
    (problem,) = lab.run(files, "bash", "run.sh", code=1).json["problems"]
    assert (problem["id"], f"{tmp_path}/old/bin/python" in problem["summary"]) == ("other-python", True)


@pytest.mark.parametrize("version", ["3.6", "3.7", "3.9", "3.13"])
def test_the_watcher_runs_on_every_python(lab, version):
    python = next(Path(lab.user.env["PYENV_ROOT"]).glob(f"versions/{version}.*/bin/python"), None)
    if python is None:
        pytest.skip(f"pyenv has no Python {version}")
    program = (
        "import pathlib, threading\npathlib.Path('a').write_text('')\nthreading.Thread(target=lambda: 1 / 0).start()"
    )
    write_files(lab.code, {"main.py": program})
    for guard in ("overlay", "none"):
        fixing = ["fix", "--python", python, "--json", "--", "python", "main.py"]
        outcome = lab.user.run(*fixing, cwd=lab.code, program=lab.behind(guard).program, code=1)
        assert "as it is: ZeroDivisionError" in outcome.err and not (lab.code / "a").exists()


def test_a_script_that_starts_no_python_fails_and_a_plain_program_is_no_work(lab):
    assert lab.run({"run.sh": "torchrun train.py\necho done"}, "sh", "run.sh", code=1).ids() == ["no-python-ran"]
    assert lab.run({}, "ls").json["proof"] == "imports"
    assert lab.run({}, "no-such-tool", code=1).ids() == ["command-not-found"]


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize("line", ["accelerate launch main.py", "paper-train", "python main.py \\\n  > no/such.log"])
def test_work_that_the_shell_could_not_start_fails(lab, shell, line):
    outcome = lab.run({"run.sh": f"python main.py\n{line}\necho done", "main.py": ""}, shell, "run.sh", code=1)
    assert "could not start a line: run.sh" in outcome.check("command")["detail"]


def test_a_program_may_kill_its_own_worker(lab):
    starts = (
        "import subprocess as s\nworker = s.Popen(['python', 'worker.py'], stdout=s.PIPE)\nworker.stdout.readline()"
    )
    lab.run(
        {"main.py": f"{starts}\nworker.kill()\nworker.wait()", "worker.py": "import time\nprint()\ntime.sleep(300)"}
    )


def test_from_elsewhere_a_command_starts_where_its_script_is(lab):
    write_files(lab.user.folder, {"mine.py": ""})
    lab.run({}, "python", "mine.py")


def test_a_hang_fails_at_the_limit(lab):
    outcome = lab.run({"main.py": "import time; time.sleep(300)"}, options=["--minutes", "0.02"], code=1)
    assert (outcome.trial["ended"], outcome.ids(), lab.user.processes()) == ("limit", ["check-hung"], [])


def test_peak_memory_is_that_of_the_largest_process(lab):
    assert 200 <= lab.run({"main.py": "held = b'x' * 200 * 2**20"}).trial["peak_memory_mib"] < 300


def test_the_pythons_own_sitecustomize_and_the_users_path_still_count(lab, tmp_path):
    extra = write_files(tmp_path / "extra", {"sitecustomize.py": "MINE = 1"})
    lab.run({"main.py": "import sys; assert sys.modules['sitecustomize'].MINE"}, env={"PYTHONPATH": str(extra)})


@pytest.mark.parametrize("words", [[], ["--steps", "-1", "--", "true"], ["--steps", "ten", "--", "true"]])
def test_bad_input_is_refused(lab, words):
    assert lab.user.on_folder("try", *words, code=2).json["status"] == "invalid"


def test_a_trial_changes_no_verdict(lab):
    record = lab.user.record
    assert lab.run({"main.py": "assert 1 > 2, 'wrong flag'"}, code=1).ids() == ["own-code"]
    assert lab.user.record == record
