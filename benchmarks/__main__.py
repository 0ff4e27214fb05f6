"""Speed and scale. TGG_DATASETS may name a folder that holds xlsa17 and grocery-siglip."""

import os
import platform
import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path

from benchmarks import scale, side_by_side, yardstick
from benchmarks.commands import commands
from benchmarks.workspace import ROOT

SPEED = [*side_by_side.PARTS, "yardstick"]


def encoding() -> None:
    """In a process of its own, because it needs the optional encoders and moves the cache."""
    subprocess.run([sys.executable, "-m", "benchmarks.encoding"], cwd=ROOT, check=True)


def main() -> None:
    parts: dict[str, Callable[[Path], None]] = {
        "yardstick": lambda _: yardstick.show(),
        "fit": lambda folder: side_by_side.fit(folder, options.repeats),
        "commands": lambda folder: commands(folder, options.against, options.repeats),
        "encoding": lambda _: encoding(),
        **{name: getattr(scale, name) for name in ("pile", "rows", "sun", "stream", "imagenet")},
    }
    names = [*side_by_side.PARTS, *parts]
    parser = ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "parts", nargs="*", help=f"{', '.join(names)} or all; the default, speed, is the first four"
    )
    parser.add_argument("--against", metavar="COMMIT", help="run those three, and commands, on it")
    parser.add_argument("--repeats", type=int, default=1, help="of those, and of fit")
    options = parser.parse_args()
    groups = {"speed": SPEED, "all": names}
    asked = [name for part in options.parts or ["speed"] for name in groups.get(part, [part])]
    shared = [name for name in asked if name in side_by_side.PARTS]
    if unknown := set(asked) - set(names):
        parser.error(f"there is no part {', '.join(sorted(unknown))}")
    if options.repeats < 1:
        parser.error("--repeats must be 1 or more")
    if options.against:
        verify = ["git", "rev-parse", "--verify", "--quiet", f"{options.against}^{{commit}}"]
        if subprocess.run(verify, cwd=ROOT, capture_output=True).returncode:
            parser.error(f"there is no commit {options.against} in this clone")
        if not shared and "commands" not in asked:
            parser.error(f"--against compares only {', '.join(side_by_side.PARTS)} and commands")
    print(
        f"{platform.machine()}, {os.cpu_count()} cores, "
        f"{yardstick.gigaflops():.0f} GFLOP/s in float32 matrix products",
        flush=True,
    )
    if shared:
        with tempfile.TemporaryDirectory() as folder:
            side_by_side.pipeline(Path(folder), shared, options.against, options.repeats)
    for name in filter(asked.__contains__, parts):
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


main()
