"""Traces that carry their kernels: on-demand streams, checks on replay, and sampled checks."""

import shlex
import unittest

from support.harness import Case

SMALL = ("--set", "sm.count=6", "--set", "l2.size=1MiB", "--no-db")


class Plans(Case):
    def size(self, name):
        return (self.folder / name).stat().st_size

    def test_on_demand_and_recorded_streams_are_the_same(self):
        for source in ("gemm:m=130,n=260,k=200,kernel=wgmma", "gemm:m=70,n=50,k=300,kernel=mma",
                       "gemm:m=20,n=30,k=40,kernel=tiled", "attention:seq=70,heads=2,kv_heads=1",
                       "divergence:paths=5,trips=40,blocks=1", "softmax:rows=9,cols=77",
                       "reduce:elements=3000"):
            dumps = [self.gpusim("trace", source, "-o", name, *SMALL[:-1], *more) and
                     self.gpusim("info", "--dump", name).stdout
                     for name, more in (("demand.bin", ()), ("recorded.bin", ("--record",)))]
            self.assertTrue(dumps[0] == dumps[1], source)
            self.assertNotEqual(self.size("demand.bin"), self.size("recorded.bin"))
            results = [self.result("h100", *SMALL, *more) for more in (
                (source,), ("demand.bin", "--threads", 3), ("recorded.bin", "--threads", 1))]
            self.assertEqual(results[0]["check"]["status"], "pass")
            for other in results[1:]:
                self.assertEqual((other["kernels"], other["check"]),
                                 (results[0]["kernels"], results[0]["check"]), source)

    def test_a_huge_gemm_has_a_tiny_trace(self):
        for config in ("h100", "a100"):
            self.gpusim("trace", "gemm:m=8192,n=8192,k=8192", "-o", "t.bin", "--config", config)
            self.assertLess(self.size("t.bin"), 100_000)

    def test_a_slow_check_is_skipped_unless_it_is_asked_for_and_then_is_sampled(self):
        source = "add:rows=65536,cols=16384"
        self.assertIn("its check passed", self.gpusim("trace", source, "-o", "t", "--check").stdout)
        # Most of this buffer is never touched, which makes the problem large and the run short.
        source = "pointer_chase:footprint=2GiB,hops=64"
        self.assertIn("skipped: it would be slow", self.gpusim("--config", "h100", source).stdout)
        self.assertEqual(self.result("h100", source, "--check")["check"]["status"], "pass")

    def test_a_check_that_leaves_out_an_input_says_so(self):
        self.gpusim("trace", "add:rows=1", "pointer_chase:footprint=2GiB,hops=64", "-o", "t.bin")
        self.assertIn("1 slow input unchecked", self.gpusim("--config", "h100", "t.bin").stdout)
        self.assertTrue(self.result("h100", "t.bin")["check"]["sampled"])

    def test_tensor_arithmetic_follows_the_config_that_replays(self):
        self.gpusim("trace", "gemm:m=16,n=16,k=512,dtype=tf32,kernel=mma", "-o", "t.bin")
        self.assertEqual(self.result("h100", "t.bin", *SMALL)["check"]["status"], "pass")
        failed = self.gpusim("--config", "h100", *SMALL, "--set", "tensor.fraction_bits=8", "t.bin",
                             status=1)
        self.assertRegex(failed.stderr, r"c\[\d+\] \(row \d+, column \d+\) is .* but should be")

    def test_a_gpu_that_lacks_a_unit_gets_the_command_that_records_for_it(self):
        self.gpusim("trace", "add:rows=1", "gemm:m=256, kernel=wgmma, n=256,k=256,dtype=bf16",
                    "-o", "t.bin")
        for config in (["v100"], ["h100", "--set", "tensor.units=0"]):
            message = self.gpusim("--config", *config, "t.bin", status=2).stderr
            self.assertRegex(message, r"tensor\.\w+ is 0|tma\.width|cluster\.max_blocks")
            self.gpusim(*shlex.split(message.splitlines()[-1])[1:])
            again = self.result(*config, *SMALL, "new-trace.bin")
            self.assertEqual((again["check"]["status"], again["kernels"][0]["name"][:3]),
                             ("pass", "add"))

    def test_mistyped_inputs(self):
        self.write("k.ptx", ".version 8.0")
        for source, words in (("gem:m=1", "did you mean gemm?"), ("gemm:q=1", "the keys are m, n"),
                              ("gemm:m=0", "expected a whole number"), ("gemm:m", "key=value"),
                              ("gemm:dtype=fp7", "expected one of"), ("k.ptx", "launch file"),
                              ("add:rows=1048576,cols=1048576", "GiB|TiB")):
            self.assertRegex(self.gpusim("--config", "h100", source, status=2).stderr,
                             words.replace("?", r"\?"))
        self.assertIn("joined", self.gpusim("trace", "chain", "add", "-o", "t", status=2).stderr)


if __name__ == "__main__":
    unittest.main()
