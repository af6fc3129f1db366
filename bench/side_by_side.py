"""Time Pith and its peers in turn on this Linux machine, and print the ratios as a Markdown table.

A row's sides take turns. Its ratio is against the fastest of its peers, as the median of the rounds with their range.
Rates from different runs of this script should not be compared: a shared machine's speed drifts.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image
from sides import HERE, PITH, Measurement, Peer, Pith, Setting, seconds_to_first_step

Side = Pith | Peer


@dataclass(frozen=True)
class Ratio:
    peers: tuple[Side, ...]
    aim: float


@dataclass(frozen=True)
class Row:
    model: str
    batch: int
    ours: Pith
    ratios: tuple[Ratio, ...]

    def title(self) -> str:
        return f"`{self.model}` {self.ours.name}, batch {self.batch}"


def row(model: str, batch: int, ours: Pith, aim: float, *peers: Side) -> Row:
    return Row(model, batch, ours, (Ratio(peers, aim),))


TRAIN, FLOAT, INT8 = Pith("training", "train"), Pith("inference", "infer"), Pith("int8 inference", "infer", "int8")
BF16 = Pith("bf16 inference", "infer", precision="bf16")
TORCH = [Peer(f"PyTorch, {mode}", "train", mode) for mode in ("eager", "compiled")]
ORT_INT8 = (
    Ratio((Peer("ONNX Runtime, exact", "onnx", "exact"),), 1.5),
    Ratio((Peer("ONNX Runtime, default", "onnx", "default"),), 1),
)
INFERENCE = [(model, batch) for model in ("resnet20", "resnet18", "mobilenet_v2") for batch in (1, 100)]

ROWS = {
    "cpu": [
        row("lenet", 128, TRAIN, 2, *TORCH),
        row("resnet20", 128, TRAIN, 1.4, *TORCH),
        row("resnet18", 16, TRAIN, 1.1, *TORCH),
        row("mobilenet_v2", 16, TRAIN, 1.1, *TORCH),
        *(row(model, batch, FLOAT, 1.1, Peer("ONNX Runtime", "onnx", "float")) for model, batch in INFERENCE),
        *(Row(model, batch, INT8, ORT_INT8) for model, batch in INFERENCE),
        row("resnet20", 100, Pith("inference at half the MACs", "infer", "pruned"), 1.5, Pith("Pith, dense", "infer")),
        row("resnet18", 1, Pith("inference at half the MACs", "infer", "pruned"), 1.5, Pith("Pith, dense", "infer")),
        row(
            "resnet20",
            128,
            Pith("training on two threads", "train", threads=2),
            1.8,
            Pith("Pith, one", "train", threads=1),
        ),
    ],
    "cuda": [
        row("resnet20", 128, TRAIN, 1.5, *TORCH),
        *(row(model, 256, TRAIN, 1.15, *TORCH) for model in ("resnet18", "resnet50", "mobilenet_v2")),
        row("resnet50", 256, Pith("quantization-aware training", "train", "fake"), 0.75, Pith("Pith, float", "train")),
        row("resnet50", 256, BF16, 1.2, Peer("PyTorch, compiled", "infer", "compiled")),
        row("resnet50", 256, INT8, 1.3, Pith("Pith, bf16", "infer", precision="bf16")),
        row("resnet50", 256, Pith("training from JPEG files", "photographs"), 0.9, Pith("Pith, synthetic", "train")),
    ],
}


def write_photographs(folder: Path, count: int) -> None:
    """Write smooth random pictures of the size that is usual in ImageNet."""
    random = np.random.default_rng(0)
    for i in range(count):
        (folder / str(i % 2)).mkdir(parents=True, exist_ok=True)
        picture = Image.fromarray(random.integers(256, size=(24, 32, 3), dtype=np.uint8))
        picture.resize((500, 375)).save(folder / str(i % 2) / f"{i}.jpg")


def report(r: Row, setting: Setting, rounds: int) -> None:
    if r.ours.work == "photographs":
        write_photographs(setting.workspace / "photographs", 40 * r.batch)
    taken: dict[Side, list[Measurement]] = {s: [] for s in (r.ours, *(p for ratio in r.ratios for p in ratio.peers))}
    with ExitStack() as running:
        measures = {side: running.enter_context(side.start(setting)) for side in taken}
        for _ in range(rounds):
            for side, measure in measures.items():
                taken[side].append(measure())

    def rate(side: Side) -> float:
        return median(m.images_per_s for m in taken[side])

    def mebibytes(side: Side) -> int:
        return max(m.memory for m in taken[side]) >> 20

    for ratio in r.ratios:
        peer = max(ratio.peers, key=rate)
        times = [a.images_per_s / b.images_per_s for a, b in zip(taken[r.ours], taken[peer], strict=True)]
        print(
            f"| {r.title()} | {rate(r.ours):,.1f} | {peer.name} | {rate(peer):,.1f} "
            f"| {median(times):.2f} ({min(times):.2f} to {max(times):.2f}) | {ratio.aim:g} "
            f"| {mebibytes(r.ours):,} | {min(map(mebibytes, ratio.peers)):,} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=list(ROWS), default="cpu")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--model", help="time only this model's rows")
    parser.add_argument("--work", default="", help="time only the rows whose titles hold this text")
    args = parser.parse_args()

    subprocess.run([PITH, "doctor"], check=True)
    print("\n| Work | Images/s | Against | Its images/s | Ratio (range) | Aim | MiB | Its MiB |")
    print("|---|--:|---|--:|--:|--:|--:|--:|", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(HERE / "speed.pith.md", folder)
        for r in ROWS[args.device]:
            if args.model in (None, r.model) and args.work in r.title():
                report(r, Setting(Path(folder), args.device, args.threads, r.model, r.batch), args.rounds)
        if args.device == "cuda" and args.model in (None, "resnet50") and args.work in "first step":
            setting = Setting(Path(folder), args.device, args.threads, "resnet50", 256)
            print(
                f"\nThe first step of `resnet50`, with nothing cached: {seconds_to_first_step(setting):.1f} s (aim: 5)"
            )


if __name__ == "__main__":
    main()
