"""Makes the pickled model that LeWM's first layout loads, from the published weights and the checkout's own classes.

Arguments: the checkout, the data folder, the file to write.
"""

import json
import os
import sys
from typing import Any

import torch
from hydra.utils import instantiate

# The published description names the classes where later versions keep them.
CLASSES = {
    "LeWM": "jepa.JEPA",
    "JEPA": "jepa.JEPA",
    "Predictor": "module.ARPredictor",
    "ARPredictor": "module.ARPredictor",
    "Embedder": "module.Embedder",
    "MLP": "module.MLP",
}


def with_checkout_classes(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    renamed = {key: with_checkout_classes(value) for key, value in node.items()}
    if "_target_" in node:
        renamed["_target_"] = CLASSES.get(node["_target_"].rpartition(".")[2], node["_target_"])
    return renamed


def main(source: str, data: str, target: str) -> None:
    sys.dont_write_bytecode = True
    sys.path.insert(0, source)
    published = os.path.join(data, "checkpoints", "pusht", "lewm")
    with open(os.path.join(published, "config.json"), encoding="utf-8") as file:
        model = instantiate(with_checkout_classes(json.load(file)))
    model.load_state_dict(torch.load(os.path.join(published, "weights.pt"), map_location="cpu", weights_only=True))
    torch.save(model, target)


if __name__ == "__main__":
    main(*sys.argv[1:])
