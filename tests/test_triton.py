"""Kernels from a compiler whose output runs on real GPUs: an outside check on our layouts."""

import math
import random
import sys
import unittest

from support.harness import ROOT
from support.kernels import KernelCase

FOLDER = ROOT.parent / "shared/ptx"


class Triton(KernelCase):
    def run_file(self, name, buffers, grid, shared, args):
        file = self.launch_file(FOLDER / f"{name}.ptx", buffers, {
            "kernel": name.split("_sm")[0], "grid": grid, "shared": shared, "args": [*args, 0, 0]})
        on_demand, recorded = self.result("h100", file), self.result("h100", "--record", file)
        self.assertEqual(on_demand["kernels"], recorded["kernels"])
        return on_demand["metrics"]

    def test_add(self):
        x = {"type": "fp32", "count": 2512, "init": "iota"}
        self.run_file("add_sm80", {"x": x, "y": {**x, "init": 0.5}, "out": {**x, "init": 0}}, 3, 0,
                      ["x", "y", "out", 2512])
        self.assertEqual(self.saved("out"), [i + 0.5 for i in range(2512)])

    def test_softmax(self):
        x = {"type": "fp32", "count": 3 * 784, "init": {"random": [-5, 5]}}
        self.run_file("softmax_sm80", {"out": {**x, "init": 0}, "x": x}, 3, 16, ["out", "x", 784])
        powers = [math.exp(value) for value in self.saved("x")]
        sums = [sum(powers[start:start + 784]) for start in range(0, 3 * 784, 784)]
        for i, got in enumerate(self.saved("out")):
            self.assertAlmostEqual(got * sums[i // 784] / powers[i], 1, delta=1e-5)

    def multiply(self, name, shape, grid, shared, args):
        """Small whole numbers make every sum exact, so the product must be too."""
        m, n, k = shape
        numbers = random.Random(name)
        a, b = ([[numbers.randint(-3, 3) for _ in range(k)] for _ in range(r)] for r in (m, n))
        stored_b = b if "tma" in name else zip(*b, strict=True)
        buffers = {"a": {"init": self.array("a.npy", [x for row in a for x in row], "<f2")},
                   "b": {"init": self.array("b.npy", [x for row in stored_b for x in row], "<f2")},
                   "c": {"type": "fp16", "count": m * n}}
        metrics = self.run_file(name, buffers, grid, shared, args)
        self.assertTrue(self.saved("c") == [sum(map(int.__mul__, x, y)) for x in a for y in b])
        self.assertGreater(metrics["tensor_utilization"], 0)

    def test_matmul_with_mma(self):
        self.multiply("matmul_sm80", (128, 256, 112), 2, 32768, ["a", "b", "c", 128, 256, 112])

    def test_matmul_with_wgmma(self):
        self.multiply("matmul_sm90", (128, 256, 112), 2, 49152, ["a", "b", "c", 128, 256, 112])

    def test_matmul_with_tma(self):
        def tensor(name, rows, cols):
            return [{"tensor_map": name, "shape": [rows, cols], "box": [128, 64], "swizzle": 128},
                    rows, cols, cols, 1]

        maps = [*tensor("a", 128, 272), *tensor("b", 256, 272), *tensor("c", 128, 256)]
        self.multiply("matmul_tma_sm90", (128, 256, 272), [1, 2], 98328, [*maps, 272])


if __name__ == "__main__":
    if not FOLDER.is_dir():
        print(f"skipped: there are no real kernels in {FOLDER}")
        sys.exit(0)
    unittest.main()
