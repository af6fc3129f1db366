"""One rank of PyTorch's DistributedDataParallel over gloo, as a peer of ranks.py. A lone rank runs without it.

It takes a measurement for each line that it reads. A step is as in torch_peer.py, on this rank's share of the batch.
"""

import argparse
import sys
import time

import torch
from torch import distributed
from torch_models import build, usual_size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("meeting", help="a new file, through which the ranks find each other")
    for name in ("rank", "ranks", "batch", "steps", "threads"):
        parser.add_argument(name, type=int)
    args = parser.parse_args()

    torch.set_num_threads(args.threads)
    channels, side, classes = usual_size("resnet20")
    model = build("resnet20", channels, classes).to(memory_format=torch.channels_last)
    if args.ranks > 1:
        distributed.init_process_group("gloo", f"file://{args.meeting}", rank=args.rank, world_size=args.ranks)
        model = torch.nn.parallel.DistributedDataParallel(
            model, forward_sync_buffers=False, gradient_as_bucket_view=True, static_graph=True
        )
    share = args.batch // args.ranks
    images = torch.randn(share, channels, side, side).contiguous(memory_format=torch.channels_last)
    labels = torch.randint(classes, (share,))
    optimizer = torch.optim.SGD(model.parameters(), 1e-6, momentum=0.9, weight_decay=5e-4, fused=True)

    def run(steps: int) -> float:
        began = time.perf_counter()
        for _ in range(steps):
            optimizer.zero_grad(set_to_none=True)
            torch.autograd.backward(torch.nn.functional.cross_entropy(model(images), labels))
            optimizer.step()
        return int(steps * share * args.ranks) / (time.perf_counter() - began)

    print(run(3), flush=True)
    for _ in sys.stdin:
        run(1)
        print(run(args.steps), flush=True)


if __name__ == "__main__":
    main()
