"""Sweeps: their results, resuming, what makes a result stale, and what they write."""

import contextlib
import csv
import json
import math
import os
import re
import shutil
import signal
import sqlite3
import struct
import subprocess
import time
import unittest
from pathlib import Path
from xml.etree import ElementTree

from support.harness import GPUSIM, ROOT, Case, kernel_text

SMALL = "stream:elements=4096"
MANUAL = (ROOT / "docs/sweeps.md").read_text()
SAXPY = """source: saxpy.ptx
buffers:
  x: {init: x.npy}
  y: {type: fp32, count: 64, init: 2, expect: 14}
launches:
  - {kernel: saxpy, grid: [1], block: [64], args: [64, 3.0, x, y]}
"""


def npy(value):
    header = "{'descr': '<f4', 'fortran_order': False, 'shape': (64,), }".ljust(117) + "\n"
    return b"\x93NUMPY\x01\x00" + struct.pack("<H118s64f", 118, header.encode(), *[value] * 64)


class SweepCase(Case):
    def sweep(self, *args, status=0):
        return json.loads(self.gpusim("sweep", "--json", *args, status=status).stdout)

    def toy(self, *args, status=0):
        return self.sweep("--config", "toy", *args, status=status)

    def query(self, sql, *values):
        """It does not wait for a lock, since a short sweep could end meanwhile."""
        with contextlib.closing(sqlite3.connect(self.folder / "gpusim.db", timeout=0)) as db, db:
            return db.execute(sql, values).fetchall()


class Results(SweepCase):
    def test_points_equal_single_runs_and_are_stored_as_runs(self):
        # The second workload sizes its grid by the SMs, so its points cannot share a trace.
        result = self.toy("--vary", "sm.count=1..2", "--vary", "l2.size=128KiB,256KiB",
                          "spmv:rows=64,row_length=8", "fma_chains:trips=4")
        self.assertEqual(len(result["rows"]), 8)
        for row in result["rows"]:
            sets = [word for setting in row["set"] for word in ("--set", setting)]
            alone = self.result("toy", "--no-db", *sets, row["input"])
            stored = self.query("SELECT name, value FROM run_metrics WHERE run_id = ?",
                                row["run_id"])
            self.assertEqual(row["values"]["time_us"], alone["metrics"]["time_us"])
            for name, value in stored:
                self.assertTrue(math.isclose(value, alone["metrics"][name]), name)
        self.gpusim("report", "--run", result["rows"][0]["run_id"], "-o", "run.html")

    def test_speedups_are_over_the_configs_own_level_for_each_problem(self):
        result = self.toy("--vary", "sm.clock=500MHz,1GHz,2GHz", "--vary", "elements=1024,2048",
                          "stream")
        self.assertEqual(result["baseline"], {"sm.clock": "1GHz"})
        times = [row["values"]["time_us"] for row in result["rows"]]
        for index, row in enumerate(result["rows"]):
            self.assertAlmostEqual(row["speedup"], times[2 + index % 2] / times[index])
        for index, mean in enumerate(result["means"]):
            pair = result["rows"][2 * index:2 * index + 2]
            self.assertAlmostEqual(mean["speedup"] ** 2, pair[0]["speedup"] * pair[1]["speedup"])
        self.assertGreater(result["means"][2]["speedup"], 1)
        stored = self.query("SELECT speedup FROM sweep_points ORDER BY point")
        for (speedup,), row in zip(stored, result["rows"], strict=True):
            self.assertAlmostEqual(speedup, row["speedup"])

    def test_a_named_baseline_and_keys_that_move_together(self):
        result = self.toy("--vary", "sm.clock,fp32.latency=1GHz:4,2GHz:16", "--baseline",
                          "sm.clock=2000MHz", "--metric", "twice = 2 * speedup", "chain")
        first, second = result["rows"]
        self.assertEqual(second["set"], ["sm.clock=2GHz", "fp32.latency=16"])
        self.assertEqual((first["baseline"], second["values"]["twice"]), (2, 2))
        self.assertGreater(first["speedup"], 1.5)

    def test_small_steps_gather_no_rounding(self):
        for axis, first, count in (("-0.3..0.3+0.1", -30, 7), ("1..2+0.1", 100, 11),
                                   ("-1..0+0.1", -100, 11)):
            rows = self.toy("--dry-run", "--vary", f"alpha={axis}", "gemm:m=8,n=8,k=8")["rows"]
            self.assertEqual([row["at"]["alpha"] for row in rows],
                             [f"{(first + 10 * i) / 100:g}" for i in range(count)])

    def test_a_study_and_the_command_line_are_one_language(self):
        (self.folder / "in").mkdir()
        shutil.move(self.folder / "chain", self.folder / "in")
        self.write("in/study", "configs: [toy]\ninputs: {mine: chain, theirs: 'stream:elements=64'}"
                   "\nvary: {sm.count: [1, 2], fp32.latency: 2..8 x2}\nbaseline: 8\nmetrics:\n"
                   "- slower = 1 / speedup\n")
        rows = self.sweep("in/study")["rows"]
        self.assertEqual([len(rows), rows[0]["input"], rows[0]["baseline"]], [12, "in/chain", 6])
        again = self.sweep("in/study", "--vary", "sm.count=2,3", "--metric", "cycles")
        self.assertEqual(again["counts"], {"ran": 6, "stored": 6, "missing": 0, "failed": 0})
        self.assertEqual(list(again["units"]), ["slower", "cycles", "time_us", "speedup"])

    def test_a_failure_is_stored_and_the_rest_go_on(self):
        args = ("--max-instructions", 1000, "--vary", "m=8,16", "--vary", "k=2048,16",
                "--baseline", "k=each", "gemm:n=16")
        for ran in (4, 0):
            result = self.toy(*args, status=3)
            self.assertEqual([row["status"] for row in result["rows"]], ["fault", "ok"] * 2)
            self.assertIn("instructions", result["rows"][0]["failure"])
            self.assertEqual((result["counts"]["ran"], result["means"][0]["problems"]), (ran, 1))
        self.query("UPDATE points SET status = 'host' WHERE status != 'ok'")
        self.assertEqual(self.toy(*args, status=3)["counts"]["ran"], 2)

    def test_mistakes_are_found_before_anything_runs(self):
        self.write("bad.yaml", "config: toy\ninput: chain\nvary:\n  sm.count: [1, 1]\n")
        self.write("lab.yaml", "experiments: []\n")
        for words, message in (
                ("--vary sm.count=1,0 chain", "at sm.count=0"),
                ("--vary sm.cuont=1,2 chain", "gpusim: sm.cuont=1: unknown key"),
                ("--vary sm.count chain", "expected KEY=A,B,C"),
                ("--vary sm.count=1, chain", "expected one value"),
                ("--vary sm.count=8..1 chain", "gpusim: sm.count is '8..1'"),
                ("--vary sm.count=1-4 chain", "two dots"),
                ("--vary sm.count=1 --vary sm.count=2 chain", "twice"),
                ("--vary sm.count,l2.ways=1:2:3 chain", "2 keys, but a level gives 3"),
                ("--vary elements=64,x stream", "at elements=x"),
                ("--vary elements=64 chain", "no workload to take it"),
                ("--vary sm.max_warps=32,1 chain two", "at input=two, sm.max_warps=1"),
                (f"--vary sm.max_warps=32,4 {SMALL}", "at sm.max_warps=4"),
                ("--vary sm.count=1,2 all_reduce:bytes=64,gpus=2", "toy is one GPU"),
                ("--vary sm.count=1,2", "there is no input"),
                ("--vary sm.count=1,2 chain gone", "cannot open gone"),
                ("--vary sm.count=1,2 --baseline sm.count=3 chain", "is never '3'"),
                ("--vary sm.count=1,2 --set sm.count=3 chain", "would change nothing"),
                ("--metric tme_us chain", "did you mean time_us"),
                ("--csv chain chain", "is an input"),
                ("--report gone/a.html chain", "gone/a.html"),
                ("bad.yaml", "bad.yaml:4: sm.count has '1' twice"),
                ("lab.yaml", "gpusim lab"),
                ("gone.yaml", "gone.yaml")):
            self.write("two", kernel_text(["0 EXIT 0 0"], ["0 EXIT 0 0"]))
            with self.subTest(words):
                done = self.gpusim("sweep", "--config", "toy", *words.split(), status=2)
                self.assertIn(message, done.stderr)
                self.assertNotIn("gpusim.db", self.files())

    def test_the_shipped_studies_and_the_manuals_pass_a_dry_run(self):
        self.write("manual.yaml", re.search(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)[1])
        studies = sorted((ROOT / "workloads/studies").glob("*.yaml"))
        self.assertEqual(len(studies), 3)
        for study in (*studies, "manual.yaml"):
            result = self.sweep(study, "--dry-run", "--exact", "--csv", "a.csv")
            self.assertEqual(result["counts"]["missing"], len(result["rows"]))
        self.assertEqual(self.files(), ["chain", "manual.yaml"])


class Modes(SweepCase):
    def test_an_input_keeps_one_mode(self):
        self.write("study.yaml", "config: h100\nvary:\n  problem:\n"
                   "    short: {input: stream, elements: 64}\n    other: {input: chain}\n"
                   "    long: {input: stream, elements: 1e8}\n")
        for threads in (1, 3):
            rows = self.sweep("study.yaml", "--dry-run", "--threads", threads)["rows"]
            self.assertEqual([row["mode"] for row in rows], ["sample", "exact", "sample"])

    def test_a_difference_inside_the_sampling_error_is_marked(self):
        args = ("--vary", "fp64.latency=8,9", "--vary", "sm.clock=1GHz,2GHz", "--sample",
                "fma_chains:trips=8000")
        rows = self.toy(*args)["rows"]
        self.assertTrue(all(row["sampled"] for row in rows))
        self.assertEqual([row["within_error"] for row in rows], [False, False, True, False])
        self.assertEqual(self.query("SELECT point FROM sweep_points WHERE within_error"), [(3,)])
        self.assertRegex(self.gpusim("sweep", "--config", "toy", *args).stdout, r"9 +1GHz .* ~1 ")


class Resuming(SweepCase):
    def ran(self, *args, status=0):
        return self.sweep(*args, status=status)["counts"]["ran"]

    def stored(self):
        with contextlib.suppress(sqlite3.OperationalError):
            if "gpusim.db" in self.files():
                return self.query("SELECT count(*) FROM points")[0][0]
        return 0

    def test_after_a_kill_only_what_is_missing_runs(self):
        args = ("--config", "toy", "--vary", "fp32.latency=1..40", "stream:elements=16384")
        before = 0
        for stop in (signal.SIGKILL, signal.SIGINT):
            with self.start("sweep", "--threads", 1, *args) as process:
                while self.stored() <= before and process.poll() is None:
                    time.sleep(0.002)
                process.send_signal(stop)
                errors = process.communicate()[1]
            self.assertEqual(process.returncode, -stop)
            self.assertEqual("does the rest" in errors, stop == signal.SIGINT)
            before = self.stored()
        self.assertIn(("missing",), self.query("SELECT status FROM sweep_points"))
        resumed = self.sweep(*args)
        self.assertEqual((resumed["counts"]["stored"], resumed["counts"]["ran"]),
                         (before, 40 - before))
        self.assertEqual(self.query("SELECT count(*), (SELECT count(*) FROM sweeps) FROM runs"),
                         [(40, 1)])
        self.assertEqual([row["values"] for row in resumed["rows"]],
                         [row["values"] for row in self.sweep("--no-db", *args)["rows"]])

    def test_a_config_that_changes_meanwhile_is_not_stored_under_the_old_key(self):
        args = ("--config", "mine.yaml", "--vary", "fp32.latency=1..40", "stream:elements=16384")
        self.write("mine.yaml", "extends: toy\n")
        self.write("new.yaml", "extends: toy\nsm.count: 1\n")
        with self.start("sweep", "--threads", 1, *args) as process:
            while not self.stored() and process.poll() is None:
                time.sleep(0.002)
            (self.folder / "new.yaml").replace(self.folder / "mine.yaml")
            self.assertIn("changed while the sweep ran", process.communicate()[1])
        self.assertEqual(self.query("SELECT DISTINCT value FROM run_config WHERE key = 'sm.count'"),
                         [("2",)])

    def test_a_changed_config_mode_or_deleted_run_is_run_again(self):
        self.write("base.yaml", "extends: toy\n")
        self.write("mine.yaml", "extends: base.yaml\n")
        args = ("--config", "mine.yaml", "--vary", "sm.count=1,2", "chain")
        self.assertEqual(self.ran(*args), 2)
        self.write("base.yaml", "extends: toy\nsm.clock: 1000 MHz # as it was\n")
        self.assertEqual(self.ran(*args, "--threads", 1), 0)
        self.query("DELETE FROM runs WHERE id = 1")
        self.assertEqual(self.ran(*args), 1)
        self.assertEqual(self.ran(*args, "--sample"), 2)
        self.write("base.yaml", "extends: toy\nfp32.latency: 5\n")
        self.assertEqual(self.ran(*args), 2)

    def test_a_change_in_any_file_of_an_input_is_noticed(self):
        ptx = (ROOT / "workloads/examples/saxpy.ptx").read_text()
        model = {"model_type": "llama", "hidden_size": 64, "intermediate_size": 64,
                 "num_hidden_layers": 1, "num_attention_heads": 1, "vocab_size": 64}
        (self.folder / "traces").mkdir()
        self.write("traces/kernelslist.g", "kernel-1.traceg\n")
        self.write("traces/kernel-1.traceg", kernel_text(["0 EXIT 0 0"]))
        self.write("saxpy.ptx", ptx)
        self.write("saxpy.yaml", SAXPY)
        self.write("model.json", json.dumps(model))
        (self.folder / "x.npy").write_bytes(npy(4))
        args = ("--config", "toy", "--vary", "sm.count=1,2", "traces", "saxpy.yaml",
                "llm_decode:model=model.json,batch=1,context=16")
        self.assertEqual([self.ran(*args), self.ran(*args, "--threads", 1)], [6, 0])
        for name, text in (
                ("traces/kernel-1.traceg", kernel_text(["1 R1 FFMA 1 R1 0", "0 EXIT 0 0"])),
                ("saxpy.ptx", ptx.replace("ret;", "exit;")),
                ("model.json", json.dumps({**model, "num_hidden_layers": 2}))):
            self.write(name, text)
            self.assertEqual(self.ran(*args), 2, name)
        (self.folder / "x.npy").write_bytes(npy(5))
        rows = self.sweep(*args, status=1)["rows"]
        self.assertEqual([row["status"] for row in rows[2:5]], ["wrong", "wrong", "ok"])

    def test_another_build_runs_everything_again(self):
        args = ("--config", "toy", "--vary", "sm.count=1,2", "chain")
        build = bytes.fromhex(self.sweep(*args)["build"])
        program = Path(GPUSIM).read_bytes()
        for name, content, ran in (("same", program, 0),
                                   ("other", program.replace(build, build[::-1]), 2)):
            (self.folder / name).write_bytes(content)
            (self.folder / name).chmod(0o755)
            done = subprocess.run([self.folder / name, "sweep", "--json", *args], cwd=self.folder,
                                  check=True, capture_output=True)
            self.assertEqual(json.loads(done.stdout)["counts"]["ran"], ran)

    def test_a_changed_plugin_is_run_again(self):
        source = (ROOT / "workloads/plugins/ccws.c").read_text()
        self.write("mine.c", source)
        args = ("--config", "toy", "--plugin", "mine.c", "--vary", "sm.scheduler=gto,ccws", SMALL,
                "--metric", "ccws.victim_hits")
        first, again = self.sweep(*args), self.sweep(*args)
        self.assertEqual((first["counts"]["ran"], again["counts"]["ran"]), (2, 0))
        self.assertIsNotNone(first["rows"][1]["values"]["ccws.victim_hits"])
        self.assertEqual(first["rows"], again["rows"])
        self.write("mine.c", source + "int more;\n")
        self.assertEqual(self.ran(*args), 2)

    def test_cuda_is_compiled_once_for_all_the_points(self):
        self.write("nvcc", f"#!/bin/sh\necho >> '{self.folder}/calls'\nfor last; do :; done\n"
                   f"cp '{ROOT}/workloads/examples/saxpy.ptx' \"$last\"\n")
        self.write("ptxas", "#!/bin/sh\n")
        for name in ("nvcc", "ptxas"):
            (self.folder / name).chmod(0o755)
        self.write("saxpy.cu", "")
        self.write("saxpy.yaml", SAXPY.replace(".ptx", ".cu"))
        (self.folder / "x.npy").write_bytes(npy(4))
        env = {**os.environ, "PATH": f"{self.folder}:{os.environ['PATH']}"}
        args = ("sweep", "--config", "toy", "--set", "node.gpus=2", "--vary",
                "nvlink.latency=1us,2us", "saxpy.yaml")
        self.gpusim(*args, "--vary", "sm.count=1..6", env=env)
        self.assertEqual((self.folder / "calls").read_text(), "\n")
        # The links choose the order in which a collective adds.
        self.write("saxpy.yaml", "source: saxpy.cu\n"
                   "buffers: {y: {type: fp32, count: 64, device: 0..1}}\n"
                   "launches: [{collective: all_reduce, from: y}]\n")
        self.gpusim(*args, env=env)
        self.assertEqual((self.folder / "calls").read_text(), "\n" * 3)

    def test_a_database_from_before_sweeps_is_upgraded(self):
        mark = "PRAGMA user_version = 6;"
        with contextlib.closing(sqlite3.connect(self.folder / "gpusim.db")) as db:
            db.executescript("PRAGMA synchronous = OFF;"
                             + (ROOT / "sim/store/schema.sql").read_text().split(mark)[0] + mark
                             + "INSERT INTO runs (version, config, config_yaml, input, input_hash, "
                             "sampled, bound, verdict, wall_s, threads) "
                             "VALUES ('', 'old', '', '', '', 0, '', '', 0, 1);")
        self.toy("chain", "--dry-run")
        self.assertEqual(self.query("PRAGMA user_version"), [(6,)])
        self.assertEqual(self.toy("chain")["rows"][0]["run_id"], 2)
        self.assertEqual(self.query("SELECT config FROM runs"), [("old",), ("toy",)])
        self.assertEqual(self.query("SELECT status, speedup FROM sweep_points"), [("ok", 1)])


class Outputs(SweepCase):
    def test_text_stays_text(self):
        names = ["=1+1", "@x", "-2+3", 'a,"b"', "<script>&é", "-2"]
        self.write("study.yaml", json.dumps({"title": "</h1><script>", "config": "toy",
                                             "inputs": dict.fromkeys(names, "chain"),
                                             "vary": {"sm.clock": ["1 GHz", "2 GHz"]}}))
        self.gpusim("sweep", "study.yaml", "--csv", "a.csv", "--report", "a.html")
        with (self.folder / "a.csv").open(newline="", encoding="utf-8") as file:
            rows = list(csv.DictReader(file, quoting=csv.QUOTE_NONNUMERIC))
        self.assertEqual([row["input"] for row in rows[::2]],
                         ["'=1+1", "'@x", "'-2+3", 'a,"b"', "<script>&é", -2])
        self.assertEqual([rows[1][name] for name in ("sm.clock", "sm.clock_value", "run_input")],
                         ["2 GHz", 2e9, "chain"])
        self.assertGreater(rows[1]["speedup"], 1)
        self.assertNotIn("<script", (self.folder / "a.html").read_text(encoding="utf-8"))
        self.assertEqual(self.query("SELECT count(*) FROM runs"), [(2,)])

    def test_the_plots_and_the_manuals_sql_agree_with_the_table(self):
        result = self.toy("--vary", "l2.size=64KiB,256KiB", "--vary", "sm.count=1,2,8,16", SMALL,
                          "stream:elements=16384", "--report", "a.html", "-o", "plots")
        rows = result["rows"]
        costs = {row["point"]: (row["values"]["time_us"], row["values"]["energy_j"], row["input"])
                 for row in rows}
        front = {point for point, own in costs.items()
                 if not any(other != own and other[2] == own[2] and other[0] <= own[0]
                            and other[1] <= own[1] for other in costs.values())}
        self.assertLess(len(front), len(rows))

        page = (self.folder / "a.html").read_text(encoding="utf-8")
        plots = list(map(ElementTree.fromstring, re.findall("<svg.*?</svg>", page, re.DOTALL)))
        self.assertEqual(len(plots), len(list((self.folder / "plots").iterdir())))
        self.assertEqual([bool(plot.findall("{*}polyline")) for plot in plots],
                         [True] * 2 + [False] * 4)
        tips = [float(tip.text.split(": ")[-1]) for tip in plots[2].findall("{*}path/{*}title")]
        for tip, row in zip(tips, rows[:8], strict=True):
            self.assertAlmostEqual(tip, row["speedup"], delta=0.01 * tip)
        self.assertEqual(page.count("class='front'"), len(front))
        self.assertNotRegex(page, r"(src|href)=|\bnan\b|\binf\b")

        speedups, means, pareto = re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL)
        self.assertEqual(len(self.query(speedups)), len(rows))
        self.assertEqual({row[0] for row in self.query(pareto)}, front)
        if self.query("SELECT sqlite_compileoption_used('ENABLE_MATH_FUNCTIONS')")[0][0]:
            self.assertAlmostEqual(self.query(means)[0][1] ** 4,
                                   math.prod(mean["speedup"] for mean in result["means"][:4]))


if __name__ == "__main__":
    unittest.main()
