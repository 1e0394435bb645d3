"""Users' kernels: what they compute, how they wait for each other, and what their mistakes say."""

import re
import sqlite3
import unittest
from contextlib import closing

from support.harness import ROOT
from support.kernels import KernelCase

KERNELS = ROOT / "tests/kernels"
PLAIN, DEBUG, TOGETHER = (KERNELS / f"{name}.ptx" for name in ("plain", "plain_debug", "together"))
SMALL = ("--config", "h100", "--set", "sm.count=4", "--set", "l2.size=1MiB", "--no-db")
HEADER = ".version 8.0\n.target sm_90a\n.address_size 64\n"
HEAP = ".extern .func (.reg .b64 block) malloc(.reg .b64 n);\n.extern .func free(.reg .b64 b);\n"
SAVE_R1 = "ld.param.u64 d0, [out]; st.global.u32 [d0], r1;"


def line_of(mark):
    lines = (KERNELS / "plain.cu").read_text().splitlines()
    return next(i for i, line in enumerate(lines, 1) if line.endswith(f"// {mark}"))


def collatz(n):
    return 0 if n == 1 else 1 + collatz(3 * n + 1 if n % 2 else n // 2)


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


class Execution(KernelCase):
    source = PLAIN

    def prepare(self, kernel, grid, block, *args, **buffers):
        """The buffers are the first arguments."""
        launch = {"kernel": kernel, "grid": grid, "block": block, "args": [*buffers, *args]}
        return self.launch_file(self.source, buffers, launch)

    def launch(self, *call, **buffers):
        return self.result(*SMALL[1:], self.prepare(*call, **buffers))

    def fault(self, *call, options=(), **buffers):
        message = self.gpusim(*SMALL, *options, self.prepare(*call, **buffers), status=3).stderr
        return " ".join(message.split())

    def hand_written(self, body, before=""):
        self.write("k.ptx", f"{HEADER}{before}.entry k(.param .u64 out) {{\n.reg .b32 r<9>;\n"
                   f".reg .b64 d<4>;\n.reg .pred p<4>;\nmov.u32 r0, %tid.x;\n{body}\nret;\n}}\n")
        self.source = "k.ptx"


class Values(Execution):
    def test_divergent_lanes_come_together_again(self):
        self.launch("collatz", 2, 40, steps=80, together={"type": "uint32", "count": 80})
        self.assertEqual(self.saved("steps"), [collatz(i + 1) for i in range(80)])
        self.assertEqual(self.saved("together"), ([2**32 - 1] * 32 + [255] * 8) * 2)

    def test_calls_recurse_pass_structures_and_go_through_pointers(self):
        self.launch("calls", 2, 48, out=96)
        self.assertEqual(self.saved("out"), [1000 * fibonacci(i % 12) + (-6 * i if i % 2 else 3 * i)
                                             for i in range(96)])

    def test_generic_addresses_reach_every_space(self):
        metrics = self.launch("spaces", 2, 64, out=128)["metrics"]
        self.assertEqual(self.saved("out"), [
            1200 + 30 * (i % 4 + 1) + (i % 3 + 1) * [2, 3, 5, 7][i % 4] for i in range(128)])
        self.assertGreater(metrics["shared_wavefronts"], 0)

    def test_freed_memory_is_used_again(self):
        self.launch("allocates", 1, 64, out=64)
        self.assertEqual(self.saved("out"), [20 * i for i in range(64)])

    def test_freed_memory_serves_requests_of_any_size(self):
        """Two blocks of 3 MiB, and then in their place one of 7 MiB. Another cannot fit."""
        self.hand_written("call (d1), malloc, (0x300000); call (d2), malloc, (0x300000);"
                          "call free, (d1); call free, (d2); call (d1), malloc, (0x700000);"
                          "st.u8 [d1+0x6fffff], r0; call (d2), malloc, (0x100000);"
                          f"set.eq.u32.u64 r1, d2, 0; {SAVE_R1}", HEAP)
        self.launch("k", 1, 1, out=1)
        self.assertEqual(self.saved("out"), [-1])

    def test_a_functions_variables_are_as_aligned_as_they_ask(self):
        function = (".func (.reg .b64 place) f() { .local .align 64 .b8 a[64];"
                    "mov.u64 place, a; ret; }\n")
        self.hand_written(".local .b8 own[4]; call (d1), f, (); cvt.u32.u64 r1, d1;"
                          f"and.b32 r1, r1, 63; add.u32 r1, r1, 1; {SAVE_R1}", function)
        self.launch("k", 1, 1, out=1)
        self.assertEqual(self.saved("out"), [1])

    def test_a_packed_structure_can_start_with_a_pointer_in_it(self):
        pointer = ", ".join(f"0xFF{'00' * i}(generic(target)+4)" for i in range(8))
        self.hand_written(f"ld.global.u64 d1, [packed]; ld.u32 r1, [d1]; {SAVE_R1}",
                          ".global .u32 target[2] = {5, 6};\n"
                          f".global .align 8 .u8 packed[9] = {{{pointer}, 1}};\n")
        self.launch("k", 1, 1, out=1)
        self.assertEqual(self.saved("out"), [6])

    def test_printf_reads_no_more_of_a_string_than_its_precision(self):
        self.hand_written(".local .b64 list; mov.u64 d1, word; st.local.u64 [list], d1;"
                          "cvta.local.u64 d2, list; call (r1), vprintf, (form, d2);",
                          ".extern .func (.reg .b32 n) vprintf(.reg .b64 f, .reg .b64 a);\n"
                          ".global .u8 word[2] = {104, 105};\n"  # hi
                          ".global .u8 form[6] = {37, 46, 50, 115, 33};\n")  # %.2s!
        self.assertEqual(self.gpusim(*SMALL, self.prepare("k", 1, 1, out=1)).stdout[:3], "hi!")

    def test_printf_comes_in_block_order_and_leaves_json_alone(self):
        lines = "".join(f"{-b}.{t}  2.50|ab  |{'xy'[t]} 0x10000000000 %\n"
                        for b in range(9) for t in range(2))
        file = self.prepare("prints", 9, 32, 2.5)
        self.assertTrue(self.gpusim(*SMALL, "--threads", 3, file).stdout.startswith(lines))
        as_json = self.gpusim(*SMALL, "--json", file)
        self.assertEqual((as_json.stdout[0], as_json.stderr), ("{", lines))

    def test_a_barrier_does_not_wait_for_threads_that_have_returned(self):
        self.launch("leaves_early", 1, 128, 40, out=40)
        self.assertEqual(self.saved("out"), [39 - i + 20 for i in range(40)])
        self.launch("stores_and_leaves", 1, 64, 20, out=64)
        self.assertEqual(self.saved("out"), [*range(19, -1, -1), *[-1] * 44])

    def test_lanes_take_turns_at_a_lock(self):
        self.launch("locks", 3, 64, lock=1, total=1)
        self.assertEqual((self.saved("lock"), self.saved("total")), ([0], [sum(range(192))]))
        self.launch("locks_in_loop", 3, 96, totals=3)
        self.assertEqual(self.saved("totals"), [sum(range(96))] * 3)
        self.launch("locks_through_pointer", 2, 64, lock=1, total=1)
        self.assertEqual(self.saved("total"), [128])

    def test_blocks_wait_for_earlier_and_later_ones(self):
        for step, sums in ((1, list(range(1, 25))), (-1, list(range(24, 0, -1)))):
            self.launch("looks_back", 24, 64, step, sums=24)
            self.assertEqual(self.saved("sums"), sums)
        self.launch("meets", 6, 1, flags=6, out=6)
        self.assertEqual(self.saved("out"), [6] * 6)


class ValuesWithoutOptimisation(Values):
    """nvcc -G keeps variables in local memory, and reaches everything by generic addresses."""
    source = DEBUG


class Together(Execution):
    def test_a_poll_is_one_wait_that_follows_the_config(self):
        def run(step, *settings):
            file = self.prepare("looks_back", 24, 32, step, sums=24)
            return self.result(*SMALL[1:], *settings, file)["metrics"]

        apart, chained, backward = run(24), run(1), run(-1)
        slow = run(1, "--set", "noc.latency=122ns")
        self.assertGreater(chained["cycles"], apart["cycles"] + 23 * 250)
        self.assertGreater(slow["cycles"], chained["cycles"] + 23 * 200)
        # Failed trips are not recorded, though lanes that do not wait may exit on their own.
        self.assertLessEqual(backward["warp_instructions"], chained["warp_instructions"] + 2 * 23)

    def test_a_wait_is_timed_whichever_lane_raises_its_flag(self):
        out = {"type": "fp32", "count": 64}
        alone = self.launch("hands_over", 1, 32, 0, flags=64, out=out)["metrics"]["cycles"]
        for lane in (0, 5):
            both = self.launch("hands_over", 2, 32, lane, flags=64, out=out)["metrics"]["cycles"]
            self.assertGreater(both, alone + 2000 * 4)

    def test_a_loop_that_may_end_early_waits_for_no_one(self):
        self.launch("searches", 20, 1024, 100, found=1, trips=20)  # more blocks than fit at once
        self.assertEqual(self.saved("trips")[:18], [100] * 18)

    def test_shuffles_and_votes_on_different_paths_meet(self):
        self.launch("votes_apart", 1, 32, out=64)
        self.assertEqual((self.saved("out")[1], ~self.saved("out")[32]), (0x55ff, 0x55ff))
        self.launch("shuffles_apart", 1, 32, out=64)
        out = self.saved("out")
        self.assertEqual((out[1:32:2], out[32::2]),
                         ([-3 * i for i in range(0, 32, 2)], list(range(1, 32, 2))))

    def test_cooperative_groups_clusters_and_barriers(self):
        self.source = TOGETHER
        self.launch("grid_sums", 12, 64, out=768, partial=24)
        self.assertEqual(self.saved("out"),
                         [32 * 32 * (23 - i // 32) + sum(range(32)) for i in range(768)])
        self.launch("sums_pairs_of_warps", 2, 128, out=128)
        self.assertEqual(self.saved("out"), [sum(range(64))] * 64 + [sum(range(64, 128))] * 64)
        self.launch("passes_round", 8, 64, out=512)
        self.assertEqual(self.saved("out"), [100 * (b // 4 * 4 + (b + 1) % 4) + t
                                             for b in range(8) for t in range(64)])
        self.launch("reverses", 3, 64, out=192, x={"type": "int32", "count": 192, "init": "iota"})
        self.assertEqual(self.saved("out"), [64 * b + 63 - t for b in range(3) for t in range(64)])

    def test_one_lane_can_end_the_wait_of_the_others(self):
        self.hand_written(""".shared .b64 gate; setp.eq.u32 p0, r0, 31;
            @p0 mbarrier.init.shared.b64 [gate], 1; bar.sync 0; @p0 bra signal;
            wait: mbarrier.try_wait.parity.shared.b64 p1, [gate], 0; @!p1 bra wait;
            ld.param.u64 d0, [out]; red.global.add.u32 [d0], 1; ret;
            signal: mbarrier.arrive.shared.b64 _, [gate];""")
        self.launch("k", 2, 32, out=1)
        self.assertEqual(self.saved("out"), [62])

    def test_threads_change_no_value_and_no_trace_even_in_a_race(self):
        racing = {"sums": {"type": "fp32", "count": 7}, "counts": 102, "order": 6400}
        for call, buffers in ((("races", 100, 64), racing), (("smears", 300, 64), {"cells": 19264}),
                              (("collatz", 100, 64), {"steps": 6400, "together": 6400})):
            file, seen = self.prepare(*call, **buffers), []
            for threads in (1, 2, 5):
                self.gpusim("trace", file, "-o", "t.bin", "--threads", threads, "--record")
                seen.append([(self.folder / "t.bin").read_bytes(), *map(self.saved, buffers)])
            self.assertTrue(seen == seen[:1] * 3, call)
            if call[0] == "smears":
                self.assertTrue(self.saved("cells") == [i // 64 for i in range(19264)])


class Lines(Execution):
    def test_stalls_divergence_and_waste_are_charged_to_source_lines(self):
        file = self.prepare("gathers", 8, 64, 8, out={"type": "fp32", "count": 512},
                            x={"type": "fp32", "count": 4096})
        kernel = self.result("h100", file)["kernels"][0]
        lines = {entry["line"]: entry for entry in kernel["lines"]}
        gather, quarter = line_of("GATHER"), line_of("QUARTER")
        self.assertEqual(kernel["source"], "plain.cu")
        self.assertEqual(lines[gather]["metrics"]["global_wasted_sectors"], 16 * 28)
        self.assertEqual(lines[quarter]["simt_efficiency"], 0.25)
        self.assertGreater(lines[quarter]["metrics"]["stall_long_scoreboard"], 0)
        with closing(sqlite3.connect(self.folder / "gpusim.db")) as db:
            rows = db.execute("SELECT source, line, value FROM line_metrics "
                              "WHERE name = 'global_wasted_sectors'").fetchall()
        self.assertEqual(rows, [("plain.cu", gather, 16 * 28)])
        self.assertRegex(self.gpusim(*SMALL, file).stdout,
                         rf"Lines of plain.cu(.*\n)+ *{gather}  .* 88%")


class Mistakes(Execution):
    def test_a_planted_indexing_bug_fails_the_check_and_so_does_its_trace(self):
        want = self.array("want.npy", [row * 16 + col for col in range(16) for row in range(8)])
        buffers = {"out": {"type": "fp32", "count": 128, "expect": want},
                   "x": {"type": "fp32", "count": 128, "init": "iota"}}
        right = self.launch("transposes", 1, 128, 8, 16, 8, **buffers)
        self.assertEqual(right["check"]["status"], "pass")
        file = self.prepare("transposes", 1, 128, 8, 16, 7, **buffers)
        self.gpusim("trace", file, "-o", "t.bin")
        for source in (file, "t.bin"):
            failed = self.gpusim(*SMALL, source, status=1)
            self.assertIn("out[8] is 17, but should be 1\n", failed.stderr)
            self.assertIn("FAIL", failed.stdout)
        self.gpusim(*SMALL, "--no-check", "t.bin")

    def test_a_stray_access_is_named_in_full(self):
        for options in ((), ("--threads", 1)):
            self.assertRegex(
                self.fault("writes_at", 9, 64, 0, x=200, options=options),
                rf"kernel writes_at, at plain.cu:{line_of('WRITE')} \(plain.ptx:\d+\), "
                r"block \(3,0,0\), thread \(8,0,0\): out-of-bounds global write of 4 bytes at "
                r"0x\w+, 0 bytes past the end of the nearest buffer, x,")
        for offset, words in ((-4, "4 bytes before the start of the nearest buffer, x,"),
                              (2, "misaligned global write of 4 bytes"),
                              (1 << 40, "far past the end")):
            self.assertIn(words, self.fault("writes_at", 1, 32, offset, x=200))
        self.assertIn("a null pointer", self.fault("writes_at", 1, 32, 0, 0))
        self.assertRegex(self.fault("overruns_shared", 1, 64, 2, out=64),
                         rf"plain.cu:{line_of('SHARED')} .*\(62,0,0\).* shared write.* tile,")
        self.assertRegex(self.fault("overruns_local", 1, 32, 4000, out=1),
                         rf"plain.cu:{line_of('LOCAL')} .* local read")

    def test_timing_alone_still_finds_a_stray_access(self):
        self.write("run.yaml", f"source: {PLAIN}\nbuffers: {{x: {{type: int32, count: 200}}}}\n"
                   "launches: [{kernel: writes_at, grid: 4, block: 64, args: [x, 0]}]")
        stopped = self.gpusim(*SMALL, "--no-check", "run.yaml", status=3)
        self.assertIn("out-of-bounds", stopped.stderr)

    def test_a_barrier_that_some_warps_never_reach(self):
        for count in (32, 16):
            self.assertRegex(self.fault("skips_barrier", 1, 64, count, out=64),
                             rf"plain.cu:{line_of('BARRIER')} .*\({count},0,0\): it never reaches")
        for body, words in (
                ("setp.lt.u32 p0, r0, 32; @!p0 bra past; bar.sync 0; past: ld.param.u64 d0, [out];"
                 "st.global.u32 [d0], r0;", "it never reaches this barrier"),
                ("shr.u32 r1, r0, 5; bar.sync r1;", "barrier 1, which only 1 of 2 warps reach"),
                ("setp.lt.u32 p0, r0, 32; @p0 bar.sync 3, 64;", "barrier 3, which only 1 of 2"),
                (".shared .b64 gate; mbarrier.init.shared.b64 [gate], 99;"
                 "mbarrier.try_wait.parity.shared.b64 p0, [gate], 0;", "phase that never ends")):
            self.hand_written(body)
            self.assertRegex(self.fault("k", 3, 64, out=1), f" at k.ptx:9, .*{words}")

    def test_a_poll_that_nothing_answers(self):
        self.assertRegex(self.fault("looks_back", 3, 32, 0, sums=3),
                         rf"deadlock.*plain.cu:{line_of('POLL')} .*a write that no thread makes")

    def test_an_endless_loop_meets_the_limit(self):
        message = self.fault("never_ends", 5, 64, 2, out=64, options=("--max-instructions", "1e4"))
        self.assertRegex(message, "limit of 10000 instructions.*--max-instructions")
        self.assertIn(int(re.search(r"plain.cu:(\d+)", message)[1]) - line_of("LOOP"), range(3))
        self.assertIn("together", self.fault("counts_in_vain", 5000, 32, cells=2,
                                             options=("--max-instructions", "2e4")))
        self.hand_written("again: bra again;")
        self.assertIn("limit of 10000000 instructions", self.fault("k", 1, 32, out=1))

    def test_assertions_traps_and_stack_overflows(self):
        self.assertRegex(self.fault("asserts", 4, 64, 70),
                         rf"plain.cu:{line_of('ASSERT')} .*block \(1,0,0\), thread \(6,0,0\): "
                         r"an assertion failed: global_index\(\) < limit")
        self.assertIn("stack overflows", self.fault("recurses", 1, 1, 100000, out=1))
        self.hand_written("trap;")
        self.assertIn("trap", self.fault("k", 1, 1, out=1))

    def test_an_unsupported_instruction_matters_only_when_it_is_reached(self):
        self.hand_written("setp.eq.u32 p0, r0, 40;\n"
                          "@p0 tex.1d.v4.s32.s32 {r1, r2, r3, r4}, [d0, {r0}];")
        self.launch("k", 1, 32, out=1)
        self.assertRegex(self.fault("k", 1, 64, out=1),
                         r"k.ptx:10, .*thread \(40,0,0\): tex.1d.v4.s32.s32 is not supported")

    def test_picking_a_video_instructions_bytes_is_unsupported_and_no_syntax_error(self):
        self.hand_written("vabsdiff4.u32.u32.u32 r1.b0, r0.b3210, r0.b7654, r0;")
        self.assertIn("vabsdiff4.u32.u32.u32 is not supported", self.fault("k", 1, 1, out=1))

    def test_only_a_block_from_malloc_can_be_freed_and_only_once(self):
        for mistake in ("call free, (d1);", "add.u64 d1, d1, 16;", "add.u64 d1, d1, 64;"):
            self.hand_written(f"call (d1), malloc, (64); {mistake} call free, (d1);", HEAP)
            self.assertIn("malloc did not give it", self.fault("k", 1, 1, out=1))

    def test_a_function_with_no_body_gets_advice(self):
        for name, advice in [("elsewhere", "Define it in"), ("cudaGetDevice", "from the host"),
                             ("__cudaCDP2LaunchDeviceV2", "from the host")]:
            self.hand_written(f"call {name}, ();", f".extern .func {name}();\n")
            self.assertRegex(self.fault("k", 1, 1, out=1), f"calls {name}, .*{advice}")

    def test_a_fault_in_a_function_names_that_functions_file(self):
        helper = '.file 1 "k.cu"\n.file 2 "other.cuh"\n.func helper() {\n.loc 2 17 1\ntrap;\n}\n'
        self.hand_written(".loc 1 3 1\ncall helper, ();", helper)
        self.assertIn("at other.cuh:17 (k.ptx:8)", self.fault("k", 1, 1, out=1))

    def test_syntax_errors_name_the_file_and_line(self):
        for body, words in (("add.s32 r1, r0;", "too few operands"), ("add.s32 r1, r0, r9;", "r9"),
                            ("add.s32 r1, r0, 1\nmov.u32 r2, 0;", "expected ',' or ';'"),
                            ("bra nowhere;", "no label nowhere"), ("ld.u32 r1, d0;", "address")):
            self.hand_written(body)
            message = self.gpusim(*SMALL, self.prepare("k", 1, 1, out=1), status=2).stderr
            self.assertIn("k.ptx:9: ", message)
            self.assertIn(words, message)


if __name__ == "__main__":
    unittest.main()
