"""traces/trace.bin, and what the README says of it."""

import re
import sqlite3
import unittest
from contextlib import closing

from support.harness import ROOT, SAMPLE, Case


class Sample(Case):
    def test_one_screen_shows_four_lessons_and_the_readme_shows_that_screen(self):
        text = self.gpusim("--config", "h100.yaml", SAMPLE).stdout
        self.assertLessEqual(len(text.splitlines()), 24, text)
        self.assertRegex(text, r"\nCheck +pass")
        self.assertRegex(text, r"\n  divergence .*\n  stream.*\n  stream.*\n  gemm.*\n$")

        divergent, sparse, full, gemm = kernels = [{}, {}, {}, {}]
        with closing(sqlite3.connect(self.folder / "gpusim.db")) as db:
            for number, name, value in db.execute(
                    "SELECT kernel_id, name, value FROM kernel_metrics "
                    "UNION SELECT kernel_id, 'bound', bound FROM kernels"):
                kernels[number - 1][name] = value
        self.assertLess(divergent["simt_efficiency"], 0.2)
        self.assertEqual((sparse["bound"], full["bound"]), ("latency", "memory"))
        self.assertEqual(sparse["dram_read_bytes"], full["dram_read_bytes"])
        self.assertLess(sparse["occupancy"], 0.1)
        self.assertEqual(full["theoretical_occupancy"], 1)
        self.assertGreater(sparse["time_us"], 3 * full["time_us"])
        self.assertGreater(full["latency_hidden"], 3 * sparse["latency_hidden"])
        self.assertGreater(gemm["tensor_utilization"], 0.25)

        shown = re.search(r"```text\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
        self.assertEqual(shown.splitlines()[1:], text.splitlines()[1:])


if __name__ == "__main__":
    unittest.main()
