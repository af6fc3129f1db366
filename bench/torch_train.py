"""Print PyTorch's training rate in images a second.

A step is forward, loss, backward and fused SGD with momentum, on a random channels_last batch that is on the device
already. On CUDA it runs under bf16 autocast, and the mode "graph" replays the whole step as one CUDA graph.
"""

import argparse
import statistics
import time
from collections.abc import Callable

import torch
from torch_models import build, usual_size

Step = Callable[[], None]


def eager_step(device: str, name: str, batch: int) -> Step:
    channels, side, classes = usual_size(name)
    model = build(name, channels, classes).to(device).to(memory_format=torch.channels_last)
    images = torch.randn(batch, channels, side, side, device=device).contiguous(memory_format=torch.channels_last)
    labels = torch.randint(classes, (batch,), device=device)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9, weight_decay=5e-4, fused=True)

    def step() -> None:
        optimizer.zero_grad(set_to_none=True)
        with torch.autocast(device, torch.bfloat16, enabled=device == "cuda", cache_enabled=False):
            loss = torch.nn.functional.cross_entropy(model(images), labels)
        torch.autograd.backward(loss)
        optimizer.step()

    return step


def captured(step: Step) -> Step:
    side = torch.Stream("cuda")
    side.wait_stream(torch.accelerator.current_stream())
    with side:
        for _ in range(3):
            step()
    torch.accelerator.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def seconds_per_step(step: Step, device: str, duration: float) -> float:
    burst = 20 if device == "cuda" else 1

    def sample() -> float:
        began = time.perf_counter()
        for _ in range(burst):
            step()
        if device == "cuda":
            torch.cuda.synchronize()
        return (time.perf_counter() - began) / burst

    sample()
    sample()
    samples: list[float] = []
    while len(samples) < 5 or sum(samples) * burst < duration:
        samples.append(sample())
    return statistics.median(samples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("model")
    parser.add_argument("batch", type=int)
    parser.add_argument("mode", choices=["eager", "graph"])
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--seconds", type=float, default=2)
    args = parser.parse_args()

    torch.set_num_threads(args.threads)
    torch.backends.cudnn.benchmark = True
    step = eager_step(args.device, args.model, args.batch)
    if args.mode == "graph":
        step = captured(step)
    print(args.batch / seconds_per_step(step, args.device, args.seconds))


if __name__ == "__main__":
    main()
