"""Time Pith and its peers in turn on this machine, and print the ratios as a Markdown table.

Each row alternates between its two sides, and gives the median of the rounds' ratios with their range. Rates from
different runs of this script should not be compared: a shared machine's speed drifts.
"""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
PITH = HERE.parent / "bin" / "pith"

# Without these, glibc gives PyTorch's buffers back to the kernel after every step, which costs it up to a quarter.
TUNED_MALLOC = {"MALLOC_TRIM_THRESHOLD_": str(4 << 30), "MALLOC_MMAP_THRESHOLD_": str(32 << 20)}


@dataclass(frozen=True)
class Row:
    model: str
    batch: int
    work: str  # train, or int8 for inference
    peer: str  # PyTorch's mode, or float for Pith's own float inference


ROWS = {
    "cpu": [
        Row("lenet", 128, "train", "eager"),
        Row("resnet20", 128, "train", "eager"),
        Row("resnet18", 16, "train", "eager"),
        Row("lenet", 1, "int8", "float"),
        Row("lenet", 100, "int8", "float"),
        Row("resnet20", 1, "int8", "float"),
        Row("resnet20", 100, "int8", "float"),
        Row("resnet18", 1, "int8", "float"),
    ],
    "cuda": [
        Row("resnet20", 128, "train", "graph"),
        Row("resnet50", 256, "train", "eager"),
        Row("resnet50", 256, "int8", "float"),
    ],
}


def output(command: list[str], environment: dict[str, str] | None = None) -> str:
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | (environment or {}))
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


@dataclass(frozen=True)
class Bench:
    device: str
    threads: int
    notebook: str

    def pith(self, row: Row, work: str) -> float:
        settings = [f"--set=model={row.model}", f"--set=batch={row.batch}", f"--set=work={work}"]
        printed = output(
            [str(PITH), "run", self.notebook, f"--device={self.device}", f"--threads={self.threads}", *settings]
        )
        return float(re.findall(r"^images_per_s (\S+)$", printed, re.MULTILINE)[0])

    def peer(self, row: Row) -> float:
        if row.peer == "float":
            return self.pith(row, "float")
        arguments = [self.device, row.model, str(row.batch), row.peer, f"--threads={self.threads}"]
        return float(output([sys.executable, str(HERE / "torch_train.py"), *arguments], TUNED_MALLOC))

    def report(self, row: Row, rounds: int) -> str:
        pairs = [(self.pith(row, row.work), self.peer(row)) for _ in range(rounds)]
        ratios = [ours / theirs for ours, theirs in pairs]
        ours, theirs = (statistics.median(side) for side in zip(*pairs, strict=True))
        work = "training" if row.work == "train" else "int8 inference"
        peer = "Pith, float" if row.peer == "float" else f"PyTorch, {row.peer}"
        ratio = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        return f"| `{row.model}` {work}, batch {row.batch} | {ours:,.0f} | {peer} | {theirs:,.0f} | {ratio} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=list(ROWS), default="cpu")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--model", help="time only this model's rows")
    args = parser.parse_args()

    print(output([str(PITH), "doctor"]))
    print("| Work | Pith, images/s | Against | Its images/s | Ratio (range) |\n|---|--:|---|--:|--:|", flush=True)
    with tempfile.TemporaryDirectory() as workspace:
        bench = Bench(args.device, args.threads, str(shutil.copy(HERE / "speed.pith.md", workspace)))
        for row in ROWS[args.device]:
            if args.model in (None, row.model):
                print(bench.report(row, args.rounds), flush=True)


if __name__ == "__main__":
    main()
