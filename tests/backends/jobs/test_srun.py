"""A login node, with stand-ins for Slurm's programs. tests/beds has the same on a real Slurm."""

import pytest

from backends.preflight.cluster import offers
from backends.system.process import usable_cores
from tests.support import machines

SRUN = """
while [ "${1#-}" != "$1" ]; do shift; done
case "$*" in *"$REFUSED"*) echo "srun: error: QOSMaxGRESPerUser" >&2; exit 1;; esac
echo "Welcome to node {7}"; echo "srun: job 1 queued and waiting for resources" >&2
PATH=$PWD/node:$PATH TOY_DEVICE=cuda:0 "$@"; echo "Job ended"
"""


@pytest.fixture
def member(user):
    user.write_recipe(
        'devices = ["cuda"]\noptions.word = { title = "Word", default = "a" }\nenv = { WORD = "{option.word}" }\n'
    )
    user.tool("nvidia-smi", f"echo '{machines.NVIDIA_CSV}'")
    (user.place / "bin").rename(user.place / "node")
    user.tool("srun", SRUN)
    user.tool("sinfo", "echo 'cpu*|(null)'; echo 'a100|gpu:a100:4(S:0-1)'")
    user.env["REFUSED"] = "no job at all"
    return user


@pytest.mark.parametrize(
    ("listing", "expected"),
    [
        ("cpu*|(null)\nold|gpu:0\ngone|gpu:k80:0(S:0)\nfast|tmpdisk:100G", {}),
        ("big|gpu:h100:8\nmain*|shard:8,gpu:10", {"main": "--gres=gpu:1", "big": "--partition=big --gres=gpu:1"}),
        ("mig*|gpu:1g.10gb:7(S:0),gpu:3g.40gb:2", {"mig": "--gres=gpu:1"}),
        ("atlas*|npu:8", {"atlas": "--gres=npu:1"}),
    ],
)
def test_partitions_with_accelerators_are_found_and_the_default_comes_first(listing, expected):
    assert list(offers(listing).items()) == list(expected.items())


def test_the_cpu_is_not_taken_in_silence(member):
    done = member.auto()
    assert done.ids("warnings") == done.ids("missing") == ["accelerator-unused"]
    assert "--srun '--partition=a100 --gres=gpu:1'" in done.json["missing"][0]["fix"]
    assert "Slurm has accelerators in: a100" in done.err.splitlines()[-1]
    assert done.err.count("[accelerator-unused]") == 1
    assert (member.folder / "report.html").read_text().count("Slurm has accelerators in: a100") == 1
    assert member.auto("--device", "cpu").json["missing"] == []


def test_one_command_proves_on_the_node_exactly_what_was_asked(member):
    srun = ["--srun", "--gres=gpu:1"]
    done = member.auto(*srun, "--pin", "toy==1.0")
    assert (done.json["status"], done.json["device"], done.json["changed"]) == ("ready", "cuda", True)
    waiting = member.auto(*srun, "--pin", "toy==2.0", env={"REFUSED": " verify "}, code=5)
    assert (waiting.ids(), waiting.json["problems"][0]["evidence"]) == (
        ["srun-failed"],
        "srun: error: QOSMaxGRESPerUser",
    )
    assert member.auto(*srun, "--pin", "toy==1.0").check("adds")["detail"] == "toy 1.0"
    member.auto(*srun, "--option", "word=b")
    assert member.python("import os; print(os.environ['WORD'])") == "b"


@pytest.mark.parametrize("options", ["gpu:1", "--gres='gpu"])
def test_what_is_no_option_of_srun_is_refused(member, ask, monkeypatch, options):
    monkeypatch.setenv("PATH", member.env["PATH"])
    assert "options of srun" in ask(*member.auto_arguments("--srun", options), code=2).err


def test_a_job_compiles_on_its_own_cores(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "1")
    assert usable_cores() == 1
