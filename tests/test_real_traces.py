"""Traces recorded on real GPUs. They belong to others, so they are kept beside the repository."""

import re
import sys
import unittest

from support.harness import ROOT, Case

TRACES = ROOT.parent / "shared/traces"


class RealTraces(Case):
    @classmethod
    def setUpClass(cls):
        if not TRACES.is_dir():
            print(f"skipped: there are no real traces in {TRACES}", file=sys.stderr)
            raise unittest.SkipTest("no real traces")

    def test_each_converts_and_replays_with_its_published_counts(self):
        rows = re.findall(r"(?m)^\| `([\w-]+)`[^|]*\|[^|]*\|[^|]*\|([^|]*)\|([^|]*)\|([^|]*)\|",
                          (TRACES / "README.md").read_text())
        self.assertEqual(len(rows), sum(path.is_dir() for path in TRACES.iterdir()))
        for name, *counts in rows:
            with self.subTest(name):
                self.assertEqual(self.gpusim("trace", TRACES / name, "-o", "t.bin").stderr, "")
                metrics = self.result("h100", "t.bin")["metrics"]
                self.assertEqual(
                    [metrics[key] for key in ("kernels", "warp_instructions",
                                              "thread_instructions")],
                    [int(count.replace(",", "")) for count in counts])
                self.assertEqual(metrics["warp_cycles"], sum(
                    value for key, value in metrics.items() if key.startswith("stall_")))

    def test_the_ffma_chains_take_what_the_h100_took(self):
        for name, measured in (("h100-ffma-chain-10", 8087), ("h100-ffma-chain-40", 23812)):
            metrics = self.result("h100", TRACES / name, "--set", "sm.clock=1755MHz")["metrics"]
            self.assertAlmostEqual(metrics["cycles"] / measured, 1, delta=0.01)


if __name__ == "__main__":
    unittest.main()
