#!/usr/bin/env python3
"""Trains examples-c/digits.onnx, and draws examples-c/digit.pgm.

The pictures are made here, by a simulated pen, so the model needs no data set and carries no licence
but ours. It needs numpy, onnx and torch, and takes about a minute.
"""

from pathlib import Path

import numpy as np
import numpy.typing as npt
import torch
from torch import nn

Floats = npt.NDArray[np.float64]
Stroke = list[tuple[float, float]]

EXAMPLES = Path(__file__).resolve().parent.parent / "examples-c"
SIZE = 28


def arc(x: float, y: float, width: float, height: float, start: float, end: float) -> Stroke:
    """Part of an ellipse, between two angles in degrees. The page is the unit square, and y runs down."""
    return [(x + width * np.cos(angle), y - height * np.sin(angle)) for angle in np.radians(np.linspace(start, end, 8))]


# The ways to write each digit, as lists of strokes.
HANDS: list[list[list[Stroke]]] = [
    [[arc(0.5, 0.5, 0.3, 0.5, 90, 270) + arc(0.5, 0.5, 0.3, 0.5, 270, 450)]],
    [
        [[(0.5, 0), (0.5, 1)]],
        [[(0.25, 0.25), (0.55, 0), (0.55, 1)]],
        [[(0.3, 0.2), (0.5, 0), (0.5, 1)], [(0.25, 1), (0.75, 1)]],
    ],
    [[[*arc(0.5, 0.27, 0.3, 0.27, 170, -40), (0.15, 1), (0.85, 1)]]],
    [[arc(0.47, 0.24, 0.28, 0.24, 150, -90) + arc(0.47, 0.74, 0.33, 0.26, 90, -150)]],
    [
        [[(0.65, 1), (0.65, 0), (0.1, 0.7), (0.9, 0.7)]],
        [[(0.25, 0), (0.15, 0.6), (0.85, 0.6)], [(0.68, 0.1), (0.68, 1)]],
    ],
    [[[(0.8, 0), (0.28, 0), *arc(0.47, 0.69, 0.33, 0.31, 135, -145)]]],
    [[arc(0.7, 0.7, 0.5, 0.7, 90, 180) + arc(0.5, 0.72, 0.3, 0.28, 180, 530)]],
    [[[(0.15, 0), (0.85, 0), (0.4, 1)]], [[(0.15, 0), (0.85, 0), (0.4, 1)], [(0.35, 0.52), (0.85, 0.52)]]],
    [[arc(0.5, 0.23, 0.25, 0.23, 0, 360), arc(0.5, 0.73, 0.3, 0.27, 0, 360)]],
    [
        [[*arc(0.5, 0.27, 0.28, 0.27, 0, 360), (0.7, 1)]],
        [arc(0.5, 0.28, 0.3, 0.28, 0, 360) + arc(0.35, 0.3, 0.45, 0.7, 0, -100)],
    ],
]


def draw(digit: int, random: np.random.Generator, size: int = SIZE) -> Floats:
    """The ink on each pixel, from 0 to 1."""
    pixels = (np.stack(np.meshgrid(np.arange(size), np.arange(size)), -1).reshape(-1, 1, 2) + 0.5) / size
    slant = (np.eye(2) + random.normal(0, 0.14, (2, 2))) * random.uniform(0.55, 0.8)
    centre = 0.5 + random.normal(0, 0.04, 2)
    distance = np.full(size * size, np.inf)
    for stroke in HANDS[digit][random.integers(len(HANDS[digit]))]:
        points = (np.array(stroke) - 0.5 + random.normal(0, 0.02, (len(stroke), 2))) @ slant + centre
        starts, steps = points[:-1], np.diff(points, axis=0)
        along = np.clip(((pixels - starts) * steps).sum(-1) / (steps**2).sum(-1), 0, 1)
        distance = np.minimum(distance, np.linalg.norm(pixels - starts - along[..., None] * steps, axis=-1).min(-1))
    ink: Floats = np.clip((random.uniform(0.02, 0.06) - distance) * size + 0.5, 0, 1)
    return ink.reshape(size, size)


def pages(count: int, random: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor]:
    """Pictures and their digits: dark on light or light on dark, with some noise."""
    digits = random.integers(10, size=count)
    ink = np.stack([draw(digit, random) for digit in digits])[:, None] * random.uniform(0.6, 1, (count, 1, 1, 1))
    grey = np.abs(random.integers(2, size=(count, 1, 1, 1)) - ink) + random.normal(0, 0.03, ink.shape)
    return torch.tensor(grey, dtype=torch.float32), torch.tensor(digits)


def train(random: np.random.Generator) -> nn.Module:
    network: nn.Module = nn.Sequential(
        *(nn.Conv2d(1, 12, 5, stride=2, padding=2), nn.BatchNorm2d(12), nn.ReLU()),
        *(nn.Conv2d(12, 24, 3, padding=1), nn.BatchNorm2d(24), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(24, 24, 3), nn.BatchNorm2d(24), nn.ReLU(), nn.Flatten(), nn.Linear(24 * 5 * 5, 10)),
    )
    (pictures, digits), optimizer = pages(6000, random), torch.optim.Adam(network.parameters(), 2e-3)
    for batch in torch.randint(len(digits), (600, 64)):
        optimizer.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(network(pictures[batch]), digits[batch]))
        optimizer.step()
    return network.eval()


def main() -> None:
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    network = train(random)
    pictures, digits = pages(1000, random)
    print(f"{(network(pictures).argmax(1) == digits).float().mean():.1%} of 1000 further drawings are right")
    torch.onnx.export(
        nn.Sequential(network, nn.Softmax(1)).eval(),
        (pictures[:1],),
        EXAMPLES / "digits.onnx",
        input_names=["pixels"],
        output_names=["probabilities"],
        dynamic_axes={"pixels": {0: "batch"}, "probabilities": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )
    grey = np.round(255 * (1 - draw(7, random, 56))).astype(np.uint8)
    (EXAMPLES / "digit.pgm").write_bytes(b"P5\n56 56\n255\n" + grey.tobytes())


if __name__ == "__main__":
    main()
