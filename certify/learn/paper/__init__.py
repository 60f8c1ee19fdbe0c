"""The papers' own training: a sigmoid network, double sampling and Adam."""

import torch

torch.optim.Adam(
    [torch.zeros(1)]
)  # imports a large part of torch now, while the clock stands still
