"""Which release of its framework an adopted environment gets."""

from backends.environments.discovery import Framework
from backends.jobs import adopt
from tests.support import machines
from tests.support.user import write_files


def test_adopting_never_moves_tensorflow_1_to_2(tmp_path):
    write_files(tmp_path, {"recipe.toml": 'name = "old"\npython = ["3.7"]\nframework = "tensorflow"'})
    plan = machines.plan(str(tmp_path / "recipe.toml"), machines.machine(machines.nvidia(86)))
    assert adopt._nearest_fit(plan, Framework("tensorflow", "1.15.5", "")) == ("1.15.5", "3.7")
