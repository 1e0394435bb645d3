#!/usr/bin/env python3
"""Measure how fast gpusim executes, checks and times kernels.

Prints the second part of docs/speed.md. Every time is wall time for a whole process.
"""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

from speed import HERE, Timing, absolute, median, simulated, timed

GPGPU_SIM_RATE = 9400  # warp instructions a second, for a vector add in PTX mode on its V100
WHOLE_RUNS = [
    ("v100", "stream:kernel=triad,dtype=fp32,elements=4194304"),
    ("v100", "add:rows=4096,cols=1024,dtype=fp32"),
    ("h100", "gemm:m=1024,n=1024,k=1024,dtype=bf16"),
]
REPLAYS = [
    "stream:kernel=triad,dtype=fp32,elements=4194304",
    "gemm:m=256,n=256,k=128,kernel=naive",
    "gemm:m=512,n=512,k=512,kernel=register",
    "gemm:m=1024,n=1024,k=1024,kernel=mma",
    "gemm:m=2048,n=2048,k=1024,kernel=wgmma",
    "attention:seq=1024,heads=16,kv_heads=4",
    "softmax:rows=2048,cols=1024",
    "divergence:paths=8,trips=16,blocks=528",
]


def run(gpusim: str, folder: Path, config: str, *args: str) -> Timing:
    return timed([gpusim, "--config", config, "--json", "--no-db", "--exact", *args], folder)


def print_whole_runs(gpusim: str, folder: Path, repeats: int) -> None:
    print("| Execute, check and time | Seconds | Warp instructions a second | Over GPGPU-Sim's |")
    print("|---|---|---|---|")
    for config, source in WHOLE_RUNS:
        timing = median([run(gpusim, folder, config, source) for _ in range(repeats)])
        result = json.loads(timing.output)
        if result["check"]["status"] != "pass" or result["check"]["sampled"]:
            sys.exit(f"{source} was not checked in full")
        rate = result["metrics"]["warp_instructions"] / timing.seconds
        lead = "" if source.startswith("gemm") else f"{rate / GPGPU_SIM_RATE:.0f}"
        print(f"| `{source}` on `{config}` | {timing.seconds:.2f} | {rate:,.0f} | {lead} |")


def print_replays(gpusim: str, folder: Path, repeats: int) -> None:
    print("| Replay on `h100` | Seconds, recorded | On demand over that | KB | KB, recorded |")
    print("|---|---|---|---|---|")
    for source in REPLAYS:
        traces = [folder / "demand.bin", folder / "recorded.bin"]
        timed([gpusim, "trace", source, "-o", str(traces[0])], folder)
        timed([gpusim, "trace", source, "-o", str(traces[1]), "--record"], folder)
        # Alternated, so that a noisy neighbour slows both alike.
        pairs = [[run(gpusim, folder, "h100", "--no-check", "--threads", "1", str(trace))
                  for trace in traces] for _ in range(repeats)]
        if any(simulated(demand) != simulated(recorded) for demand, recorded in pairs):
            sys.exit(f"{source}: the two forms disagree")
        ratio = statistics.median(demand.seconds / recorded.seconds for demand, recorded in pairs)
        sizes = " | ".join(f"{trace.stat().st_size / 1e3:,.0f}" for trace in traces)
        print(f"| `{source}` | {median([pair[1] for pair in pairs]).seconds:.2f} | {ratio:.2f} | "
              f"{sizes} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpusim", type=absolute, default=str(HERE / "../../build/gpusim"))
    parser.add_argument("--repeats", type=int, default=9, help="of each run")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print_whole_runs(args.gpusim, Path(scratch), args.repeats)
        print()
        print_replays(args.gpusim, Path(scratch), args.repeats)


if __name__ == "__main__":
    main()
