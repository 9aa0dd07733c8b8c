"""The PyTorch side of frameworks.py. It runs in the PyTorch environment, without Keras."""

import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


class Network(nn.Module):
    def __init__(self, channels: int, features: int, classes: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(channels, 8, 3, stride=2)
        self.hidden = nn.Linear(features, 64)
        self.logits = nn.Linear(64, classes)

    def forward(self, images: Tensor) -> Tensor:
        x = images.permute(0, 3, 1, 2) / 255  # PyTorch wants channels first
        x = torch.relu(self.conv(x))
        x = x.permute(0, 2, 3, 1).flatten(1)  # flatten in the order that Keras does
        return self.logits(torch.relu(self.hidden(x)))


def train(model: nn.Module, x: Tensor, y: Tensor, epochs: int) -> list[float]:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.005, momentum=0.9)
    model.train()
    losses = []
    for _ in range(epochs):
        total = 0.0
        for images, labels in zip(x.split(100), y.split(100), strict=True):
            optimizer.zero_grad()  # otherwise gradients add up from step to step
            loss = nn.functional.cross_entropy(model(images), labels)  # takes logits
            loss.backward()
            optimizer.step()
            total += loss.item() * len(labels)
        losses.append(total / len(y))
    return losses


# The order in which PyTorch takes a Keras array's axes, by the array's number of axes.
TORCH_AXES = {1: (0,), 2: (1, 0), 4: (3, 2, 0, 1)}


def run(folder: Path) -> dict[str, Any]:
    """Take the weights in start.npz, find the gradients on one batch, and then train."""
    problem = np.load(folder / "problem.npz")
    start = np.load(folder / "start.npz")
    x, y, x_test = (torch.from_numpy(problem[name]) for name in ("x_train", "y_train", "x_test"))
    model = Network(x.shape[-1], len(start["hidden.weight"]), len(start["logits.bias"]))
    model.load_state_dict(
        {name: torch.from_numpy(w).permute(TORCH_AXES[w.ndim]) for name, w in start.items()}
    )

    images, labels = x[:100], y[:100]
    loss = nn.functional.cross_entropy(model(images), labels)
    loss.backward()
    gradients = {
        name: weight.grad.numpy().transpose(np.argsort(TORCH_AXES[weight.ndim])).copy()
        for name, weight in model.named_parameters()
    }

    # PyTorch loads much of itself when it makes its first optimizer, which is not training time.
    torch.optim.SGD(model.parameters())
    started = time.perf_counter()
    losses = train(model, x, y, int(problem["epochs"]))
    seconds = time.perf_counter() - started
    model.eval()
    with torch.no_grad():
        test_logits = torch.cat([model(batch) for batch in x_test.split(500)])
    return {
        "version": torch.__version__,
        "first_loss": loss.item(),
        "losses": losses,
        "seconds": seconds,
        "test_logits": test_logits.numpy(),
        **gradients,
    }


if __name__ == "__main__":
    np.savez(Path(sys.argv[1]) / "answer.npz", **run(Path(sys.argv[1])))
