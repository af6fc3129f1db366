"""PyTorch as a peer of side_by_side.py.

A training step is forward, loss, backward and fused SGD with momentum, on a random channels_last batch that is on the
device already. On CUDA it runs under bf16 autocast, and the whole step is replayed as one CUDA graph. Inference is in
bf16, with batch norms folded.
"""

import argparse

import torch
from peer import Step, resident, serve
from torch.fx.experimental.optimization import fuse
from torch_models import build, usual_size


def make_step(device: str, name: str, batch: int, work: str, compiled: bool) -> Step:
    channels, side, classes = usual_size(name)
    model = build(name, channels, classes)
    images = torch.randn(batch, channels, side, side, device=device).contiguous(memory_format=torch.channels_last)
    labels = torch.randint(classes, (batch,), device=device)
    if work == "infer":
        model, images = fuse(model.eval()).bfloat16().requires_grad_(False), images.bfloat16()
    model = model.to(device).to(memory_format=torch.channels_last)
    forward = torch.compile(model) if compiled else model
    if work == "infer":
        return lambda: forward(images)
    optimizer = torch.optim.SGD(model.parameters(), 1e-6, momentum=0.9, weight_decay=5e-4, fused=True)

    def step() -> None:
        optimizer.zero_grad(set_to_none=True)
        with torch.autocast(device, torch.bfloat16, enabled=device == "cuda", cache_enabled=False):
            loss = torch.nn.functional.cross_entropy(forward(images), labels)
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
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("model")
    parser.add_argument("batch", type=int)
    parser.add_argument("work", choices=["train", "infer"])
    parser.add_argument("mode", choices=["eager", "compiled"])
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    args = parser.parse_args()

    torch.set_num_threads(args.threads)
    torch.backends.cudnn.benchmark = True
    idle = resident("VmRSS")
    step = make_step(args.device, args.model, args.batch, args.work, args.mode == "compiled")
    if args.device == "cuda":
        serve(args.batch, captured(step), torch.cuda.max_memory_allocated, torch.cuda.synchronize, burst=10)
    else:
        serve(args.batch, step, lambda: resident("VmHWM") - idle)


if __name__ == "__main__":
    main()
