"""The command line as users and their scripts see it."""

import hashlib
import json
import os
import pty
import signal
import unittest

from support.harness import Case, kernel_text


class Results(Case):
    def test_json_has_the_promised_fields(self):
        result = self.result("toy.yaml", "chain", "--exact", "--no-check", "--threads=2")
        self.assertEqual(
            [result[key] for key in ("run_id", "config", "input", "sampled", "bound")],
            [1, "toy", "chain", False, "latency"])
        self.assertEqual(result["check"]["status"], "skipped")
        self.assertEqual(result["host"]["threads"], 2)
        self.assertEqual(result["kernels"][0]["name"], "k")
        self.assertEqual(result["kernels"][0]["occupancy_limit"], "blocks")
        self.assertEqual(result["metrics"]["cycles"], 550)
        promised = """time_us copy_us warp_instructions thread_instructions simt_efficiency
            occupancy l1_hit_rate l2_hit_rate tensor_utilization issue_utilization eligible_warps
            latency_hidden hbm_utilization dram_read_bytes dram_write_bytes flops
            arithmetic_intensity bandwidth_gbs gflops cycles_per_op stall_long_scoreboard""".split()
        self.assertEqual([name for name in promised if name not in result["metrics"]], [])

    def test_only_the_run_id_and_host_differ_between_runs(self):
        source = self.generate("gather", 20)
        results = [self.result("v100", source, *options) for options in
                   (["--threads", 1], ["--threads", 7], ["--window", 5, "--every-cycle"])]
        for result in results:
            del result["run_id"], result["host"]
            self.assertEqual(result, results[0])

    def test_each_kind_of_kernel_gets_its_verdict(self):
        small = ["--set", "sm.count=4", "--no-db"]
        stream = self.generate("stream", 600)
        slow = self.result("v100", stream, "--set", "hbm.bandwidth=100GB/s")
        self.assertRegex(slow["verdict"], r"^Memory-bound: HBM use is \d\d% of peak")
        starved = self.result("v100", stream, "--set", "sm.max_blocks=1", *small)
        self.assertRegex(starved["verdict"], "^Latency-bound.*global.*limited by block slots")
        gemm = self.result("v100", self.generate("ffma", 2), "--set", "fp32.lanes=16", *small)
        self.assertRegex(gemm["verdict"], "^Compute-bound: FP32")
        self.assertEqual([result["bound"] for result in (slow, starved, gemm)],
                         ["memory", "latency", "compute"])
        self.assertEqual(self.result("h100", "chain")["bound"], "launch")

    def test_scattered_loads_are_bound_by_opening_rows(self):
        verdict = self.result("h100", self.generate("gather", 200), "--set", "hbm.channels=16")
        self.assertRegex(verdict["verdict"], "^Memory-bound: HBM row use.*Scattered accesses")

    def test_a_busy_unit_is_named_even_if_most_of_the_chip_is_idle(self):
        for line, verdict in (
            ("1 R0 HMMA.16816.F32 0 0", "^Compute-bound: mma.sync .* busy SMs.* 1 of 132 SMs"),
            ("1 R0 LDS 0 4 1 0x0 128", "^Memory-bound: L1/shared .* Bank conflicts"),
            ("0 RED.E.ADD 2 R0 R2 4 1 0x0 0", "^Memory-bound: L2 .* atomics on one word"),
        ):
            self.write("busy", kernel_text(*[[line] * 300] * 32))
            self.assertRegex(self.result("h100", "busy")["verdict"], verdict)

    def test_kernels_with_different_bounds_are_judged_apart(self):
        for kind, size in (("stream", 600), ("ffma", 1)):
            (self.folder / self.generate(kind, size) / "kernel-1.traceg").rename(
                self.folder / f"kernel-{kind}")
        self.write("kernelslist.g", "kernel-stream\nkernel-ffma\n")
        result = self.result("v100", ".", *"--set sm.count=8 --set fp32.lanes=32".split(),
                             "--set", "hbm.bandwidth=40GB/s", "--set", "l2.size=40MiB")
        self.assertEqual([kernel["bound"] for kernel in result["kernels"]], ["memory", "compute"])
        self.assertRegex(result["verdict"], r"^(Memory|Compute)-bound for \d\d% of the time, as in")

    def test_the_summary_fits_one_screen(self):
        self.write("long", kernel_text(["1 R1 LDG.E.128 1 R2 16 1 0x0 4096"] * 50, name="x" * 500))
        self.write("kernelslist.g", "MemcpyHtoD,0x0,100000\nkernel-1\nkernel-1\n")
        self.write("kernel-1", (self.folder / "long").read_text())
        for source in ("gemm:m=9,n=9,k=9", "spmv:rows=99", "long", "."):
            text = self.gpusim("run", "--config", "h100", source).stdout
            self.assertLessEqual(len(text.splitlines()), 24, text)
            self.assertLessEqual(max(map(len, text.splitlines())), 80, text)
            for part in ("-bound", "Occupancy", "SIMT efficiency", "Latency hidden", "Stalls"):
                self.assertIn(part, text)
        self.assertRegex(text, r"\nKernels +runs .*\n  x+ +2 ")

    def test_a_verdict_blames_the_grid_only_if_it_leaves_many_sms_idle(self):
        for count, is_blamed in ((17, False), (32, True)):
            result = self.result("toy", "--set", f"sm.count={count}", "softmax:rows=16,cols=2048")
            self.assertEqual(result["metrics"]["blocks"], 16)
            self.assertEqual("work for only" in result["verdict"], is_blamed, result["verdict"])

    def test_a_long_title_keeps_the_name_of_its_workload_or_file(self):
        self.write("x" * 40 + "-chain", (self.folder / "chain").read_text())
        for source, title in (("gemm:m=8,n=8,k=8,dtype=fp32,kernel=naive", r"^gemm:m=8.*\.\.\. on"),
                              ("x" * 40 + "-chain", r"^\.\.\.x+-chain on")):
            self.assertRegex(self.gpusim("--config", "toy", "--no-db", source).stdout, title)

    def test_a_static_kernel_of_a_linked_program_has_its_plain_name(self):
        text = kernel_text(["0 NOP 0 0"])
        self.write("static", "-kernel name = __nv_static_22__ec285327_5_m1_cu_main__Z5scalePi\n" +
                   "".join(line for line in text.splitlines(True) if "kernel name" not in line))
        self.assertIn("Where scale waits", self.gpusim("--config", "toy", "static").stdout)

    def test_a_model_or_a_config_is_no_input(self):
        self.write("mine.yaml", "extends: toy\n")
        for source, message in (("llama-3.1-8b", "llm_decode:model=llama-3.1-8b"),
                                ("mine.yaml", "is not a launch file")):
            self.assertIn(message, self.gpusim("--config", "toy", source, status=2).stderr)

    def test_odd_names_stay_valid_json(self):
        (self.folder / "odd").write_bytes(
            kernel_text(["0 EXIT 0 0"], name='a"\\\x1b\xff').encode("latin-1"))
        self.assertEqual(self.result("toy", "odd")["kernels"][0]["name"], 'a"\\??')

    def test_a_long_run_shows_progress_only_on_a_terminal(self):
        master, slave = pty.openpty()
        with self.start("--config", "h100", "--set", "run.warmup=1000", "stream",
                        stderr=slave) as process:
            os.close(slave)
            shown = b""
            while b"%" not in shown:
                shown += os.read(master, 100)
            process.send_signal(signal.SIGINT)
        os.close(master)
        self.assertRegex(shown, rb"[a-z]+ing \d+%")
        self.assertEqual(self.gpusim("--config", "h100", "stream:elements=99").stderr, "")


class Traces(Case):
    def test_a_converted_trace_gives_the_same_result_and_hash(self):
        source = self.generate("hmma", 1)
        self.gpusim("trace", source, "-o", "t.bin")
        self.gpusim("trace", "t.bin", "-o", "t.bin")
        data = (self.folder / "t.bin").read_bytes()
        text, binary = self.result("a100", source), self.result("a100", "t.bin")
        self.assertEqual(text["kernels"], binary["kernels"])
        self.assertEqual(text["input_hash"], hashlib.sha256(data[:-56]).hexdigest())
        self.assertEqual(text["input_hash"], binary["input_hash"])
        self.assertLess(50 * len(data), (self.folder / source / "kernel-1.traceg").stat().st_size)

    def test_info_and_list(self):
        info = json.loads(self.gpusim("info", "chain", "--json").stdout)
        self.assertEqual(info["mix"], {"fp32": 100, "exit": 1})
        self.assertRegex(self.gpusim("info", "stream:elements=999").stdout, r"stream.* 4,1,1 +256,")
        self.assertIn("0630 ffffffff FFMA R1, R1\n", self.gpusim("info", "--dump", "chain").stdout)
        for what, row in (("configs", "h100"), ("params", "l2.size"), ("policies", "two_level"),
                          ("metrics", "stall_barrier"), ("workloads", "gemm")):
            self.assertRegex(self.gpusim("list", what).stdout, rf"(?m)^{row}\b")

    def test_an_unknown_opcode_gets_one_warning_even_after_conversion(self):
        self.write("new", kernel_text(["1 R1 FROB 1 R1 0"] * 7))
        self.gpusim("trace", "new", "-o", "new.bin")
        for source in ("new", "new.bin"):
            warnings = self.gpusim("--config", "toy", source).stderr.splitlines()
            self.assertEqual(len(warnings), 1)
            self.assertIn("FROB 7", warnings[0])
        for command in ("compare toy toy:sm.count=1 --input new", "explain --config toy new"):
            self.assertEqual(self.gpusim(*command.split()).stderr.count("FROB 7"), 1, command)

    def test_a_trace_replaces_no_source_config_or_database(self):
        for name, text in (("k.cu", "int x;\n"), ("gpu.yaml", "extends: toy\n"), ("my.db", "")):
            self.write(name, text)
            self.assertIn("write somewhere else",
                          self.gpusim("trace", "chain", "-o", name, status=2).stderr)
            self.assertEqual((self.folder / name).read_text(), text)


class Errors(Case):
    def test_each_error_has_its_status_and_message_and_leaves_nothing(self):
        self.write("stuck", kernel_text(["0 BAR.SYNC 0 0 1 0"], ["0 BAR.SYNC 0 0 2 0"]))
        self.write("mma", kernel_text(["1 R0 HMMA.16816.F32 0 0"]))
        before = self.files()
        for args, status, message in (
            ("", 2, "Usage: gpusim --config"),
            ("chain", 2, "--config is missing"),
            ("--confg h100 chain", 2, "did you mean --config?"),
            ("--config h100 chain --threads 0", 2, "expected 1 to"),
            ("--config h100 chain --db", 2, "--db needs a value"),
            ("--config h100 chain --db x --no-db", 2, "choose one"),
            ("--config h100 chain --db nowhere/x.db", 2, "nowhere/x.db"),
            ("--config h100 chain --dump", 2, "does not take --dump"),
            ("--config h100 missing.bin", 2, "cannot open missing.bin"),
            ("--config h100 .", 2, "holds no kernelslist"),
            ("--config h100 --set sm.cout=1 chain", 2, "did you mean 'sm.count'"),
            ("--config h100 --set nvlink.topology=mseh chain", 2, "mesh"),
            ("--config h100 --set tensor.units=0 mma", 2, "tensor.units is 0"),
            ("--config h100 --json stuck", 3, "warp 1, at pc 0x0000 (BAR.SYNC), waits for"),
            ("trace chain", 2, "-o is missing"),
            ("trace chain -o chain", 2, "part of an Accel-Sim trace"),
            ("trace missing -o t.bin", 2, "cannot open missing"),
            ("trace chain -o /dev/full", 4, "No space left"),
            ("list colours", 2, "expected configs, workloads"),
        ):
            done = self.gpusim(*args.split(), status=status)
            self.assertIn(message, done.stderr)
            self.assertEqual((done.stdout, self.files()), ("", before), args)

    def test_output_that_cannot_be_written_is_a_host_failure(self):
        with open("/dev/full", "w") as full:
            self.gpusim("--config", "toy", "--no-db", "chain", stdout=full, status=4)


if __name__ == "__main__":
    unittest.main()
