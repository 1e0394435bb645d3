"""gpusim exec, on real CUDA programs. test_runtime.c has what needs no nvcc."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import unittest
from pathlib import Path

from support.harness import ROOT, Case

PROGRAMS = ROOT / "tests/programs"
H100 = ("--config", "h100", "--set", "sm.count=4")


class Exec(Case):
    def execute(self, *command, flags=H100, **options):
        return self.gpusim("exec", *flags, "--", *command, **options)


class AnyProgram(Exec):
    def test_arguments_and_status_are_the_programs(self):
        done = self.execute("sh", "-c", 'echo "$1"; exit 7', "sh", "--config", status=7)
        self.assertEqual(done.stdout, "--config\n")
        self.assertIn("made no CUDA call", done.stderr)
        self.execute("sh", "-c", "kill -USR1 $$", status=-signal.SIGUSR1)

    def test_a_signal_reaches_the_program_and_nothing_is_left(self):
        script = "trap 'exit 9' TERM; echo ready; while :; do sleep 0.05; done"
        with self.start("exec", *H100, "--", "sh", "-c", script,
                        env={**os.environ, "TMPDIR": str(self.folder)}) as process:
            process.stdout.readline()
            process.terminate()
            process.communicate()
        self.assertEqual(process.returncode, 9)
        self.assertEqual(self.files(), ["chain"])

    def test_a_warning_that_nobody_reads_leaves_nothing(self):
        self.write("user.c", "int cuCtxSynchronize(void) __attribute__((weak));\n"
                             "int main(void) { return cuCtxSynchronize() == 0; }\n")
        subprocess.run(["cc", "-fPIC", "user.c", "-o", "user"], cwd=self.folder, check=True)
        unread, pipe = os.pipe()
        os.close(unread)
        with self.start("exec", *H100, "--", "sh", "-c", "./user && touch ended", stderr=pipe,
                        env={**os.environ, "TMPDIR": str(self.folder)}) as process:
            process.communicate()
        os.close(pipe)
        self.assertEqual(self.files(), ["chain", "ended", "user", "user.c"])

    def test_a_library_with_closed_kernels_is_explained(self):
        subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", "libstub.so"], cwd=self.folder,
                       check=True, text=True,
                       input="".join(f"int cublas{name}_v2(void) {{ return 1; }}"
                                     for name in ("Create", "Sgemm", "Zherk")))
        for name, status in [("Sgemm", 15), ("Zherk", 2)]:
            self.write("user.c", f"int cublasCreate_v2(void **), cublas{name}_v2(void); int main() "
                                 f"{{ void *h; return cublasCreate_v2(&h) + cublas{name}_v2(); }}")
            subprocess.run(["cc", "user.c", "./libstub.so", "-o", "user"], cwd=self.folder,
                           check=True)
            self.assertIn("cuBLAS's kernels", self.execute("./user", status=status).stderr)

    def test_mistakes_are_explained(self):
        self.write("a.cu", "")
        for command, flags, message in [
            ("./absent", H100, "no program"),
            ("./chain", H100, "cannot run ./chain"),
            ("a.cu", H100, "needs nvcc"),
            ("/bin/true", (*H100, "--nvcc", "-O2"), "is for a .cu file"),
            ("/bin/true", (*H100, "--no-timing", "-o", "t.bin"), "choose one"),
            ("a.cu", (*H100, "--json-out", "a.cu"), "is an input"),
            ("a.cu", (*H100, "-o", "a.cu"), "is an input"),
            ("/bin/true", ("--config", "xeon-8480"), "CPU"),
        ]:
            done = self.execute(command, flags=flags, status=2, env={"PATH": "/nowhere"})
            self.assertIn(message, done.stderr)
        done = self.execute("a.cu", "b.cu", status=2, env={"PATH": "/nowhere"})
        self.assertIn("--nvcc b.cu", done.stderr)


@unittest.skipUnless(shutil.which("nvcc"), "nvcc is not installed")
class CudaPrograms(Exec):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.built = Path(scratch.name)
        cls.api = cls.built / "api"
        stubs = Path(shutil.which("nvcc")).resolve().parents[1] / "lib64/stubs"
        cls.nvcc(PROGRAMS / "api.cu", "-cudart", "shared", "-lineinfo", "-arch=compute_90",
                 "-L", stubs, "-lcuda", "-o", cls.api)

    @classmethod
    def nvcc(cls, *words):
        subprocess.run(["nvcc", *words], cwd=cls.built, check=True, stdin=subprocess.DEVNULL)

    def test_the_api(self):
        cases = ("forks", "copies", "host_memory", "symbols", "errors", "attributes", "launches",
                 "tensor_map", "threads", "reset")
        for flags in (H100, (*H100, "--no-timing")):
            self.assertEqual(self.execute(self.api, *cases, flags=flags).stdout, "")

    def test_processes_keep_apart(self):
        self.assertEqual(self.execute(self.api, "reset_elsewhere").stdout, "")
        self.assertEqual(self.execute("sh", "-c", '"$0" heap && "$0" heap', self.api).stdout, "")

    def test_what_a_program_does_not_check_is_explained(self):
        said = self.execute(self.api, "errors", "errors", "launches", "clock").stderr
        for text in ["cudaMemcpy failed: it needs 2048 bytes of the destination's allocation, "
                     "which has 1024", "cudaMemcpy failed: the destination must be device memory",
                     "cudaMalloc failed: 1024 TiB does not fit", "cudaFree failed: the pointer",
                     "cudaMemcpyToSymbol failed: give it", "gpusim: reverse was not launched",
                     "read_clock reads the clock"]:
            self.assertEqual(said.count(text), 1, f"{text} in {said}")
        self.assertNotIn("grid-wide", said)
        for case, status, text in [("uncooperative", 0, "fail at any grid-wide sync"),
                                   ("host_pointer", 3, "argument 1 seems to point to the host's"),
                                   ("freed", 3, "argument 1 seems to point to memory that has")]:
            self.assertIn(text, self.execute(self.api, case, status=status).stderr)

    def test_several_devices(self):
        done = self.execute(self.api, "peers", flags=("--config", "dgx-h100", *H100[2:]))
        self.assertEqual(done.stdout, "")

    def test_properties_come_from_the_config(self):
        done = self.execute(self.api, "properties", flags=("--config", "a100"))
        self.assertEqual(done.stdout, "gpusim a100; 8.0; 108 SMs at 1410000 kHz; 80 GiB; "
                                      "L2 40 MiB; shared 163 KiB; clusters 0\n")

    def test_events_and_streams_follow_simulated_time(self):
        def times(*flags):
            lines = self.execute(self.api, "streams", flags=(*H100, *flags)).stdout.splitlines()
            return {name: float(us) for name, us in map(str.split, lines)}

        us = times()
        # Two kernels, each a chain of 20,000 FMAs of 4 cycles.
        self.assertAlmostEqual(us["same"] / (2 * 20000 * 4 / 1980), 1.15, delta=0.15)
        for name, share in dict(two=0.5, non_blocking=0.5, after_default=1,
                                before_default=1).items():
            self.assertAlmostEqual(us[name] / us["same"], share, delta=0.05, msg=name)
        self.assertAlmostEqual(times("--set", "sm.clock=990MHz")["same"] / us["same"], 2, delta=0.1)

    def test_results_are_stored_and_the_trace_replays(self):
        done = self.execute(self.api, "copies", flags=(
            *H100, "-o", "t.bin", "--json-out", "r.json", "--report", "r.html", "--timeline",
            "t.json"))
        self.assertEqual(done.stdout, "")
        self.assertIn("gpusim.db", done.stderr)
        self.assertEqual(self.files(),
                         ["chain", "gpusim.db", "r.html", "r.json", "t.bin", "t.json"])
        saved = json.loads((self.folder / "r.json").read_text())
        self.assertIn("_Z3addPii", [kernel["name"] for kernel in saved["kernels"]])
        with sqlite3.connect(self.folder / "gpusim.db") as db:
            self.assertEqual(db.execute("select count(*) from runs").fetchone(), (1,))
        replayed = self.result(*H100[1:], "t.bin")
        self.assertEqual(replayed["metrics"]["time_us"], saved["metrics"]["time_us"])

    def test_kernels_print_when_the_host_waits(self):
        self.assertEqual(self.execute(self.api, "print").stdout,
                         "before\nlaunched\nkernel 1\nkernel 2\nafter\n")

    def test_faults_stick(self):
        for case, text in [("stray", "an illegal memory access was encountered"),
                           ("misaligned", "misaligned address"),
                           ("assert", "device-side assert triggered")]:
            done = self.execute(self.api, case, status=3)
            self.assertEqual(done.stdout, text + "\n")
            self.assertRegex(done.stderr, r"api\.cu:\d+")
        self.execute(self.api, "long", flags=(*H100, "--max-instructions", "1000"), status=3)

    def test_races(self):
        flags = (*H100, "--check-races")
        self.assertRegex(self.execute(self.api, "race", flags=flags, status=1).stderr,
                         r"(?s)api\.cu:\d+.*api\.cu:\d+")
        self.execute(self.api, "copies", "host_memory", "symbols", flags=flags)

    def test_the_program_keeps_its_input_and_its_crashes(self):
        with open(self.folder / "chain") as text:
            self.assertEqual(self.execute(self.api, "echo", stdin=text, status=42).stdout, "-")
        done = self.execute(self.api, "copies", "touch", status=-signal.SIGSEGV)
        self.assertIn("the program ended in its host code", done.stderr)
        self.assertIn("gpusim.db", done.stderr)

    def test_a_signal_ends_a_long_kernel(self):
        with self.start("exec", *H100, "--no-timing", "--", self.api, "long") as process:
            process.stdout.readline()
            with self.assertRaises(subprocess.TimeoutExpired):
                process.wait(0.3)
            process.send_signal(signal.SIGINT)
            process.communicate()
        self.assertEqual(process.returncode, -signal.SIGINT)

    def test_a_missing_call_is_explained_once(self):
        said = self.execute(self.api, "lacking").stderr
        self.assertEqual(said.count("cudaGraphCreate, which gpusim lacks. Graphs"), 1)

    def test_a_source_file_is_compiled_for_the_config(self):
        flags = ("--config", "a100", "--no-timing", "--nvcc", "--default-stream per-thread")
        self.assertEqual(self.execute(PROGRAMS / "small.cu", flags=flags).stdout,
                         "800 cudaSuccess\n")

    def test_separately_compiled_files_are_linked(self):
        source = PROGRAMS / "linked.cu"
        self.write("second.cu", f'#define SECOND\n#include "{source}"\n')
        done = self.execute(source, flags=(*H100, "--nvcc", "-rdc=true second.cu"), status=3)
        self.assertEqual(done.stdout, "first 1\nsecond 2 7\ntotal 2108\n")
        line = source.read_text().splitlines().index("    assert(value);") + 1
        self.assertIn(f"linked.cu:{line} ", done.stderr)

    def test_a_program_needs_no_kernel(self):
        self.write("count.c", "int cudaGetDeviceCount(int *);\n"
                              "int main(void) { int n; return cudaGetDeviceCount(&n) + 10 * n; }\n")
        self.nvcc(self.folder / "count.c", "-cudart", "shared", "-o", "count")
        self.execute(self.built / "count", status=10)

    def test_what_cannot_run_says_how_to_build_it(self):
        self.nvcc("-c", PROGRAMS / "small.cu", "-gencode", "arch=compute_80,code=sm_80")
        for runtime, advice in [("static", "-cudart shared"), ("shared", "code=compute_90")]:
            self.nvcc("small.o", "--no-device-link", "-cudart", runtime, "-o", runtime)
            self.assertIn(advice, self.execute(self.built / runtime, status=2).stderr)


if __name__ == "__main__":
    unittest.main()
