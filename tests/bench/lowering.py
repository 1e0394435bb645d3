#!/usr/bin/env python3
"""Compares lowering with ptxas: lowering.py LIST_OPS FILE.ptx... See docs/lowering.md.

LIST_OPS is the program of that name in a build with tests. ptxas and nvdisasm must be on the PATH.
"""

import argparse
import re
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

COUNT_TOLERANCE, REGISTER_TOLERANCE = 0.15, 0.20

# What lowering cannot add or remove, from the most telling kind to the least.
WORK = [
    re.compile(r"[HIQDB]G?MMA"),
    re.compile(r"(FFMA|HFMA2|DFMA)(?!\.MMA)"),
    re.compile(r"(LDG|STG|LDGSTS|ATOMG|ATOMS|REDG?|LD|ST)(\.|$)"),
    re.compile(r"IMAD$"),
]


@dataclass
class Code:
    registers: int = 0
    ops: list = field(default_factory=list)  # name, whether guarded, the label jumped to
    labels: dict = field(default_factory=dict)


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return done.stdout + done.stderr


def from_ptxas(path):
    text = path.read_text()
    target = re.search(r"\.target\s+(\w+)", text)[1]
    with tempfile.TemporaryDirectory() as folder:
        source, cubin = Path(folder, "in.ptx"), Path(folder, "out.cubin")
        source.write_text(re.sub(r"\.version 9\.\d", ".version 9.0", text))
        log = output_of("ptxas", "-v", f"-arch={target}", source, "-o", cubin)
        listing = output_of("nvdisasm", "-c", cubin)
    found = re.findall(r"entry function '(\w+)'.*?Used (\d+) registers", log, re.S)
    kernels = {name: Code(int(registers)) for name, registers in found}
    code = Code()
    for line in listing.splitlines():
        if match := re.match(r"\.text\.(\w+):", line):
            code = kernels.get(match[1], Code())
        elif match := re.match(r"(\.L\w+):", line):
            code.labels[match[1]] = len(code.ops)
        elif match := re.match(r"\s+/\*\w+\*/\s+(@\S+ )?([\w.]+)(.*)", line):
            label = re.search(r"\.L\w+", line) if match[2].startswith("BRA") else None
            guarded = bool(match[1]) or bool(label and re.search(r"P\d|UR\d", match[3]))
            if match[2] != "NOP" and match[1] != "@!UPT ":  # both only pass time
                code.ops.append((match[2], guarded, label and label[0]))
    return kernels


def from_gpusim(tool, path):
    kernels, code, last_pc = {}, None, None
    for words in map(str.split, output_of(tool, path).splitlines()):
        if words[0] == "kernel":
            code = kernels[words[1]] = Code(int(words[2]))
        elif words[0].endswith(":"):
            code.labels[words[0][:-1]] = len(code.ops)
        elif words[0] != last_pc:  # ops that share a pc are one instruction
            last_pc, operands = words[0], words[2 : words.index(";")]
            label = operands[-1] if words[1] == "BRA" else None
            code.ops.append((words[1], any("P" in word for word in operands), label))
    return kernels


def successors(code, at):
    name, guarded, label = code.ops[at]
    stops = not guarded and (label or name.startswith(("EXIT", "RET")))
    found = ([] if stops else [at + 1]) + ([code.labels[label]] if label else [])
    return [to for to in found if to < len(code.ops)]


def find_loops(code):
    """The ops that can be reached, and those of each natural loop."""
    sources, back_edges, open_ops, stack = {0: []}, [], {0}, [(0, successors(code, 0))]
    while stack:
        at, rest = stack[-1]
        if not rest:
            open_ops.remove(stack.pop()[0])
            continue
        to = rest.pop()
        if to in open_ops:
            back_edges.append((at, to))
        if to not in sources:
            sources[to] = []
            open_ops.add(to)
            stack.append((to, successors(code, to)))
        sources[to].append(at)
    loops = {}
    for last, header in back_edges:
        body, pending = loops.setdefault(header, {header}), [last]
        while pending:
            if (at := pending.pop()) not in body:
                body.add(at)
                pending += sources[at]
    return set(sources), list(loops.values())


def slow_paths(code):
    """The calls that division makes for unusual operands, with the moves around them."""
    skipped, names = set(), [op[0] for op in code.ops]
    for at, name in enumerate(names):
        if name == "NOP.CALL":
            skipped.update(range(at - 2, names.index("NOP.RET", at) + 1))
        elif name.startswith("CALL.REL") and not code.ops[at][1]:
            skipped.add(at)
            for step in (-1, 1):
                near = at + step
                while "MOV" in names[near] and near + (step < 0) not in code.labels.values():
                    skipped.add(near)
                    near += step
    return skipped


def hot_loop(code):
    """The names in the innermost loop with the most work, or else in the whole kernel."""
    reached, loops = find_loops(code)
    skipped = slow_paths(code)

    def names(body):
        return [code.ops[at][0] for at in sorted(body - skipped)]

    for pattern in WORK:
        working = [body for body in loops if work(names(body), pattern)]
        inner = [body for body in working if not any(other < body for other in working)]
        if inner:
            return max(map(names, inner), key=lambda n: (work(n, pattern), -len(n))), pattern
    return names(reached), None


def work(names, pattern):
    return sum(1 for name in names if pattern.match(name))


def compare(name, theirs, ours, show):
    their_loop, pattern = hot_loop(theirs)
    our_loop, _ = hot_loop(ours)
    # Where one side unrolled further, compare equal amounts of work.
    amounts = [
        max(sum(work(loop, kind) for kind in WORK[:-1]), 1) for loop in (their_loop, our_loop)
    ]
    ratio = amounts[0] / amounts[1] if pattern else 1
    scale = min((2**power for power in range(-6, 7)), key=lambda s: max(s / ratio, ratio / s))
    errors = len(our_loop) * scale / len(their_loop) - 1, ours.registers / theirs.registers - 1
    within = abs(errors[0]) <= COUNT_TOLERANCE, abs(errors[1]) <= REGISTER_TOLERANCE
    marks = [f"{e:+.0%}" if ok else f"**{e:+.0%}**" for e, ok in zip(errors, within, strict=True)]
    count = f"{len(our_loop)}" + (f" x {scale}" if scale != 1 else "")
    print(
        f"| {name} | {len(their_loop)} | {count} | {marks[0]} "
        f"| {theirs.registers} | {ours.registers} | {marks[1]} |"
    )
    if show:
        for loop in their_loop, our_loop:
            bases = [op.split(".")[0] for op in loop]
            print("   ", *(f"{base}:{bases.count(base)}" for base in sorted(set(bases))))
    return within


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("list_ops")
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--kernels", default="", help="only names that match this pattern")
    parser.add_argument("--show", action="store_true", help="count each loop's ops by name")
    args = parser.parse_args()
    print("| kernel | ptxas's loop | ours | error | ptxas's registers | ours | error |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    results = []
    for path in args.files:
        theirs = from_ptxas(path)
        for name, ours in from_gpusim(args.list_ops, path).items():
            if re.search(args.kernels, label := f"{path.stem}: {name}"):
                results.append(compare(label, theirs[name], ours, args.show))
    counts, registers = map(sum, zip(*results, strict=True))
    print(f"\nOf {len(results)} kernels, {counts} are within {COUNT_TOLERANCE:.0%} in count,")
    print(f"{registers} within {REGISTER_TOLERANCE:.0%} in registers,", end=" ")
    print(f"and {sum(map(all, results))} in both.")


if __name__ == "__main__":
    main()
