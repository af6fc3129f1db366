"""Prints the factors that PyTorch's schedulers give over 10 epochs of 10 steps, under the names of Pith's."""

import json
import warnings

import torch
from torch.optim import lr_scheduler as s

warnings.simplefilter("ignore")


def warmed(o: torch.optim.Optimizer, start: float, steps: int, then: s.LRScheduler) -> s.LRScheduler:
    return s.SequentialLR(o, [s.LinearLR(o, start, 1, steps), then], [steps])


SCHEDULERS = {
    "cosine()": lambda o: s.CosineAnnealingLR(o, 100),
    "cosine(end=0.01)": lambda o: s.CosineAnnealingLR(o, 100, 0.01),
    "cosine(per_epoch=True)": lambda o: s.CosineAnnealingLR(o, 10),
    "cosine(2, warmup_from=0.1)": lambda o: warmed(o, 0.1, 20, s.CosineAnnealingLR(o, 80)),
    "constant(1.5, warmup_from=0.25)": lambda o: s.LinearLR(o, 0.25, 1, 15),
    "constant(2)": lambda o: s.LinearLR(o, 1 / 20, 1, 19),
    "piecewise()": lambda o: s.MultiStepLR(o, [50, 75]),
    "piecewise([3, 6.5, 8], 0.2)": lambda o: s.MultiStepLR(o, [30, 65, 80], 0.2),
    "piecewise([4], warmup=1, warmup_from=0.5)": lambda o: warmed(o, 0.5, 10, s.MultiStepLR(o, [30])),
    "exponential(0.94, 2)": lambda o: s.ExponentialLR(o, 0.94 ** (1 / 20)),
    "exponential(0.5, warmup=1, warmup_from=0.1)": lambda o: warmed(o, 0.1, 10, s.ExponentialLR(o, 0.5**0.1)),
    "exponential(0.8, per_epoch=True)": lambda o: s.ExponentialLR(o, 0.8),
    "poly()": lambda o: s.PolynomialLR(o, 100, 2),
    "poly(0.9, 3, warmup_from=0.1)": lambda o: warmed(o, 0.1, 30, s.PolynomialLR(o, 70, 0.9)),
    "linear(end=0.2)": lambda o: s.LinearLR(o, 1, 0.2, 100),
}


def factors(name: str) -> list[float]:
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1)
    scheduler = SCHEDULERS[name](optimizer)
    rates = []
    for step in range(100):
        rates.append(optimizer.param_groups[0]["lr"])
        if "per_epoch" not in name or step % 10 == 9:
            scheduler.step()
    return rates


print(json.dumps({name: factors(name) for name in SCHEDULERS}))
