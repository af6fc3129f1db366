"""Time resnet20's training on several ranks against one, in Pith and in PyTorch, and print a Markdown table.

The sides take turns, with the same global batch. A ratio is the median of the rounds, with their range.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

from sides import HERE, PITH, TUNED_MALLOC

Measure = Callable[[], float]
AIM_FOR_EACH_RANK = 0.85


def pith(folder: Path, args: argparse.Namespace, ranks: int, sync_bn: bool = False) -> Measure:
    command = ["mpirun", "-np", str(ranks)] if ranks > 1 else []
    command += [str(PITH), "run", "ranks.pith.md", "--fresh", "--device=cpu", f"--threads={args.threads}"]
    command += [f"--set=batch={args.batch}", f"--set=steps={args.steps}", f"--set=sync_bn={sync_bn}"]

    def measure() -> float:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
        return float(done.stdout)

    return measure


@contextmanager
def pytorch(folder: Path, args: argparse.Namespace, ranks: int) -> Iterator[Measure]:
    pipe, environment = subprocess.PIPE, os.environ | TUNED_MALLOC | {"GLOO_SOCKET_IFNAME": "lo"}
    with ExitStack() as running:
        children = []
        for rank in range(ranks):
            numbers = (rank, ranks, args.batch, args.steps, args.threads)
            command = [sys.executable, str(HERE / "ddp_peer.py"), str(folder / "meeting"), *map(str, numbers)]
            child = running.enter_context(
                subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment)
            )
            running.callback(child.kill)
            children.append(child)

        def answer() -> float:
            lines = [child.stdout.readline() for child in children if child.stdout]
            return float(lines[0]) if all(lines) else sys.exit("ddp_peer.py failed")

        def measure() -> float:
            for child in children:
                print(file=child.stdin, flush=True)
            return answer()

        answer()
        yield measure


def ratio(these: list[float], those: list[float]) -> str:
    times = [a / b for a, b in zip(these, those, strict=True)]
    return f"{median(times):.2f} ({min(times):.2f} to {max(times):.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"ranks": 2, "threads": 1, "batch": 128, "steps": 6, "rounds": 5}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    if args.ranks < 2:
        parser.error("--ranks must be at least 2")

    subprocess.run([PITH, "doctor"], check=True)
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as running:
        folder = Path(temporary)
        shutil.copy(HERE / "ranks.pith.md", folder)
        sides = {
            "Pith alone": pith(folder, args, 1),
            "Pith": pith(folder, args, args.ranks),
            "Pith, `sync_bn=True`": pith(folder, args, args.ranks, sync_bn=True),
            "PyTorch alone": running.enter_context(pytorch(folder, args, 1)),
            "PyTorch": running.enter_context(pytorch(folder, args, args.ranks)),
        }
        taken: dict[str, list[float]] = {name: [] for name in sides}
        for _ in range(args.rounds):
            for name, measure in sides.items():
                taken[name].append(measure())

    print(f"\n| | Images/s on 1 rank | On {args.ranks} | Ratio (range) | Aim | Against PyTorch's {args.ranks} |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, alone, aim in (
        ("Pith", "Pith alone", f"{AIM_FOR_EACH_RANK * args.ranks:g}"),
        ("Pith, `sync_bn=True`", "Pith alone", ""),
        ("PyTorch", "PyTorch alone", ""),
    ):
        against = ratio(taken[name], taken["PyTorch"]) if name != "PyTorch" else ""
        print(
            f"| {name} | {median(taken[alone]):,.0f} | {median(taken[name]):,.0f} "
            f"| {ratio(taken[name], taken[alone])} | {aim} | {against} |"
        )


if __name__ == "__main__":
    main()
