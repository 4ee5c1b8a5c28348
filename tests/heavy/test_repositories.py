"""Small repositories of old and of today, with the real frameworks of their days."""

from tests.support import real, trainings
from tests.support.user import repository

FIRST_TENSORFLOW = "import tensorflow as tf\nprint(tf.Session().run(tf.constant(2) * 3))\n"
OLD_TORCH = "import numpy as np, torch\nprint(torch.from_numpy(np.ones(2, np.float)).sum())\n"


def set_up(member, name, files, day):
    top = repository(member.place / name, files, day)
    return real.install(member, str(top), "--check", "python train.py", needs_gb=6, name=name)


def test_tensorflow_of_today(member):
    done = set_up(member, "new", {"train.py": "import tensorflow as tf\nprint(tf.ones(2))"}, "2026-01-15")
    assert done.check("tensorflow-backward")["device"] == "cpu"
    real.assert_checks_catch_lies(member, "tensorflow-")
    trainings.assert_keras_is_watched(member)
    copy = member.run("adopt", "--python", member.interpreter, "--dir", member.folder.with_name("copy"), "--json")
    assert copy.check("tensorflow-matmul")["status"] == "passed"


def test_the_first_tensorflow_comes_back_with_its_python(member):
    done = set_up(member, "first", {"train.py": FIRST_TENSORFLOW}, "2019-03-01")
    assert (done.json["packages"]["tensorflow"][:2], done.check("tensorflow-convolution")["device"]) == ("1.", "cpu")
    trainings.assert_sessions_are_watched(member)


def test_an_old_torch_gets_the_numpy_of_its_day(member):
    done = set_up(member, "old", {"train.py": OLD_TORCH, "requirements.txt": "torch==1.2.0"}, "2019-10-01")
    assert (done.json["packages"]["torch"], done.check("torch-training")["device"]) == ("1.2.0", "cpu")
    trainings.assert_torch_is_watched(member)
