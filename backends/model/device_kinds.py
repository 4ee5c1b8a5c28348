"""The kinds of device that a user may ask for. The command line needs them before anything else of the engine."""

from typing import Literal, get_args

DeviceChoice = Literal["auto", "cpu", "cuda", "rocm", "xpu", "mps", "npu"]
DEVICES: tuple[str, ...] = get_args(DeviceChoice)
