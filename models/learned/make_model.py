"""Make dinov2-small.onnx from its makers' weights: python -m models.learned.make_model TRAINING_FOLDER

Needs torch, transformers and onnx besides the package. The network is cut to one small input size and quantised to
8 bits. A last linear layer, learned from the training pictures and simulated photographs of them, plays down the
directions in which a change of view or light moves the output.
"""

import argparse
import math
import tempfile
from pathlib import Path

import cv2
import numpy as np
import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from transformers import Dinov2Model

from edge_retrieval.photos import simulation
from edge_retrieval.photos.learned.network import DEFAULT_MODEL, Network
from edge_retrieval.storage.memory import Budget

WEIGHTS, REVISION = "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"
# 11 × 11 patches. The usual 224 pixels take over twice as long, for about three more right guesses in a hundred.
SIDE = 154
OUTPUTS = 256
VIEWS = 2
# The scatter between views is blended with this much of a sphere, since a few hundred pictures estimate it roughly.
SHRINKAGE = 0.7
# Principal components are divided by their variance to this power: 0.5 would whiten them fully, noise included.
WHITENING = 0.25


class ClassToken(torch.nn.Module):  # type: ignore[misc]
    """DINOv2's class token at unit length, with the position embeddings resampled once and for all."""

    def __init__(self) -> None:
        super().__init__()
        dino = Dinov2Model.from_pretrained(WEIGHTS, revision=REVISION, attn_implementation="eager")
        start = dino.embeddings
        tokens = torch.zeros(1, (SIDE // dino.config.patch_size) ** 2 + 1, dino.config.hidden_size)
        self.register_buffer("positions", start.interpolate_pos_encoding(tokens, SIDE, SIDE).detach())
        self.patches, self.token = start.patch_embeddings.projection, start.cls_token
        self.blocks, self.norm = dino.encoder.layer, dino.layernorm

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        tokens = torch.cat([self.token, self.patches(pixels).flatten(2).transpose(1, 2)], 1) + self.positions
        for block in self.blocks:
            tokens = block(tokens)
        return torch.nn.functional.normalize(self.norm(tokens[:, 0]))


def export(path: Path) -> None:
    exact = path.with_suffix(".float.onnx")
    example = (torch.zeros(1, 3, SIDE, SIDE),)
    torch.onnx.export(ClassToken().eval(), example, exact, input_names=["pixels"], opset_version=20, dynamo=False)
    # With all 8 bits, the products overflow on x86 processors that lack VNNI.
    options = {"per_channel": True, "reduce_range": True, "weight_type": QuantType.QInt8}
    quantize_dynamic(exact, path, op_types_to_quantize=["MatMul"], **options)


def photographed(picture: np.ndarray, background: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A roughly upright view, from part of the picture to all of it with much around it."""
    size, frame = picture.shape[1::-1], (320, 240) if rng.random() < 0.6 else (240, 320)
    while True:
        view = simulation.random_view(size, frame, rng, rng.uniform(0, 50), 0.4 * 5 ** rng.random())
        if abs(math.atan2(view[1, 0], view[0, 0])) < 0.4:
            return simulation.spoil(simulation.paste(picture, view, cv2.resize(background, frame)), rng, 0.8)


def outputs_of_views(network: Network, folder: Path) -> np.ndarray:
    """(pictures, 1 + VIEWS, outputs)"""
    rng = np.random.default_rng(0)
    pictures = [np.asarray(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)) for path in sorted(folder.iterdir())]
    outputs = []
    for picture in pictures:
        views = [photographed(picture, pictures[rng.integers(len(pictures))], rng) for _ in range(VIEWS)]
        outputs.append([network.embed(view, Budget()) for view in (picture, *views)])
    return np.array(outputs, np.float64)


def learn_layer(outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whiten the differences between views of one picture, then keep the principal components (weights, bias)."""
    width, mean = outputs.shape[2], outputs.mean(axis=(0, 1))
    within = np.cov((outputs - outputs.mean(axis=1, keepdims=True)).reshape(-1, width).T)
    variances, axes = np.linalg.eigh(within + SHRINKAGE * np.trace(within) / width * np.eye(width))
    steadying = axes / np.sqrt(variances)
    variances, axes = np.linalg.eigh(np.cov((outputs.reshape(-1, width) @ steadying).T))
    weights = steadying @ axes[:, ::-1][:, :OUTPUTS] / variances[::-1][:OUTPUTS] ** WHITENING
    return weights.astype(np.float32), (-mean @ weights).astype(np.float32)


def append_layer(model: onnx.ModelProto, weights: np.ndarray, bias: np.ndarray) -> None:
    graph = model.graph
    graph.initializer.extend(
        [onnx.numpy_helper.from_array(weights, "weights"), onnx.numpy_helper.from_array(bias, "bias")]
    )
    graph.node.append(onnx.helper.make_node("Gemm", [graph.output.pop().name, "weights", "bias"], ["embedding"]))
    graph.output.append(onnx.helper.make_tensor_value_info("embedding", onnx.TensorProto.FLOAT, [1, OUTPUTS]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("training", type=Path, help="a folder of a few hundred unrelated pictures")
    parser.add_argument("-o", "--output", type=Path, default=DEFAULT_MODEL)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        export(backbone := Path(scratch, "backbone.onnx"))
        model = onnx.load(backbone)
        append_layer(model, *learn_layer(outputs_of_views(Network(backbone), args.training)))
    model.doc_string = f"{WEIGHTS} (Meta Platforms, Apache-2.0), quantised, with a linear layer added."
    onnx.checker.check_model(model)
    onnx.save(model, args.output)


if __name__ == "__main__":
    main()
