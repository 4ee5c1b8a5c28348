"""The GenEval sidecar's checks. None of them starts Ray."""

from __future__ import annotations

import importlib
import os
import sys
from typing import TYPE_CHECKING

import torch

if TYPE_CHECKING:
    from resources.checks.runner import Context, Said

FITTING = {"torch": ("1.", "2.0.", "2.1."), "numpy": ("1.",), "mmcv": ("1.7.2",), "mmdet": ("2.28.2",)}
DETECTOR_CONFIG = ".mim/configs/mask2former/mask2former_swin-s-p4-w7-224_lsj_8x2_50e_coco.py"


def geneval_versions(ctx: Context) -> Said:
    versions = {name: importlib.import_module(name).__version__ for name in FITTING}
    for name, version in versions.items():
        if not version.startswith(FITTING[name]):
            problem = "numpy-abi" if name == "numpy" else "mmcv-version-mismatch"
            ctx.fail("{name} is {version}, which does not fit", problem, name=name, version=version)
    for name in ("open_clip", "clip_benchmark.metrics.zeroshot_classification", "ray", "fastapi", "uvicorn"):
        importlib.import_module(name)
    return ctx.say("{versions}", versions=", ".join(map(" ".join, versions.items())))


def geneval_nms(ctx: Context) -> Said:
    from mmcv.ops import get_compiling_cuda_version, nms

    if ctx.device != "cpu" and get_compiling_cuda_version() == "not available":
        ctx.fail("mmcv's operators were compiled for the CPU alone", "mmcv-ops-missing")
    # The first two overlap by 81/119 and the last two by 50/150.
    boxes = torch.tensor(
        [[0.0, 0, 10, 10], [1, 1, 11, 11], [20, 20, 30, 30], [25, 20, 35, 30]], device=ctx.torch_device()
    )
    scores = torch.tensor([0.8, 0.9, 0.7, 0.6], device=ctx.torch_device())
    for threshold, expected in ((0.3, [1, 2]), (0.5, [1, 2, 3]), (0.7, [1, 0, 2, 3])):
        _kept, found = nms(boxes, scores, threshold)
        ctx.ran_on(found)
        if found.tolist() != expected:
            ctx.fail("nms kept {found}, not {expected}", "wrong-result", found=found.tolist(), expected=expected)
    return ctx.say("Right at three thresholds")


def geneval_source(ctx: Context) -> Said:
    sys.dont_write_bytecode = True  # not into the user's checkout
    modules = [importlib.import_module(f"reward_service.{name}") for name in ("server", "scorers.geneval")]
    return ctx.say("{path}", path=os.path.dirname(modules[0].__file__ or ""))


def geneval_score(ctx: Context) -> Said:
    sys.dont_write_bytecode = True
    import mmdet
    from PIL import Image, ImageDraw
    from reward_service.scorers.base import ScoreItem
    from reward_service.scorers.geneval import GenEvalScorer

    scorer = GenEvalScorer(
        mmdet_config=os.path.join(os.path.dirname(mmdet.__file__), DETECTOR_CONFIG),
        mmdet_checkpoint=ctx.data["detector"],
        clip_arch=ctx.values["option.clip"],
        clip_pretrained=ctx.data["clip"],
        device=ctx.torch_device(),
    )
    # With no GPU the scorer takes the CPU without a word, so its layers say where they ran.
    watch = torch.nn.modules.module.register_module_forward_hook(
        lambda module, _inputs, output: ctx.ran_on(output) if isinstance(module, torch.nn.Linear) else None
    )
    image = Image.new("RGB", (256, 256), "white")
    ImageDraw.Draw(image).ellipse((48, 48, 208, 208), fill="orange")
    metadata = {"tag": "single_object", "include": [{"class": "orange", "count": 1}]}
    score = scorer.score([ScoreItem(history=[("a photo of an orange", image)], metadata=metadata)])[0]["geneval"]
    watch.remove()
    if not 0 <= score <= 1:
        ctx.fail("The score is {score}", "wrong-result", score=score)
    return ctx.say("A drawn image scored {score}; that shows that scoring runs, not that it is accurate", score=score)
