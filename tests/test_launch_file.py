"""Launch files: every form of buffer and argument, .npy files, compilers, and mistakes."""

import os
import shutil
import struct
import unittest

from support.harness import ROOT, Case
from support.kernels import CODES, npy, npy_contents

EXAMPLES = ROOT / "workloads/examples"

# `keep` copies its structure to memory, and `keep_map` needs a tensor map.
PTX = """.version 8.0
.target sm_80
.address_size 64
.global .align 4 .u32 table[4] = {1, 2, 3, 4};
.visible .entry idle() { ret; }
.visible .entry keep_map(.param .align 64 .b8 map[128]) { ret; }
.visible .entry keep(.param .u64 to, .param .align 8 .b8 value[24])
{
    .reg .b64 %a, %v<3>;
    ld.param.u64 %a, [to];
    ld.param.u64 %v0, [value];
    ld.param.u64 %v1, [value+8];
    ld.param.u64 %v2, [value+16];
    st.global.u64 [%a], %v0;
    st.global.u64 [%a+8], %v1;
    st.global.u64 [%a+16], %v2;
    ld.global.u32 %v0, [table+4];
    st.global.u32 [table], %v0;
    ret;
}
"""
SAXPY = """source: saxpy.ptx
buffers:
  x: {type: fp32, count: 64, init: iota}
  y: {type: fp32, count: 64, init: 2, save: y.npy}
launches:
  - {kernel: saxpy, grid: [2], block: [32], args: [64, 3.0, x, y]}
"""
WANT = [3.0 * i + 2 for i in range(64)]


class LaunchFiles(Case):
    def setUp(self):
        super().setUp()
        shutil.copy(EXAMPLES / "saxpy.ptx", self.folder)
        self.write("own.ptx", PTX)

    def launch(self, text, status=0, **options):
        (self.folder / "job").write_bytes(text if isinstance(text, bytes) else text.encode())
        return self.gpusim("--no-db", "--config", "toy", "job", status=status, **options)

    def own(self, buffers, launch="kernel: idle", status=0):
        return self.launch(f"source: own.ptx\nbuffers: {{{', '.join(buffers)}}}\n"
                           f"launches: {{grid: 1, block: 1, {launch}}}\n", status)

    def load(self, name):
        return npy_contents((self.folder / name).read_bytes())

    def test_the_example_passes_its_check(self):
        result = self.result("h100", "--no-db", EXAMPLES / "saxpy.yaml")
        self.assertEqual(result["check"]["status"], "pass")

    def test_spellings_give_one_result(self):
        merged = ("launches: {kernel: _Z5saxpyifPKfPf, grid: 2, block: 0x20,\n"
                  "           args: [6.4e1, 3, x+0, y], shared: 1 KiB}\n"
                  "buffers:\n  x: &x {type: fp32, count: 6_4, init: iota}\n"
                  "  y: {<<: *x, init: 2.0f, save: y.npy}\nsource: ./saxpy.ptx\n")
        for text in (SAXPY, merged, "\ufeff" + SAXPY.replace("\n", "\r\n"), SAXPY.encode("utf-16")):
            self.launch(text)
            self.assertEqual(self.load("y.npy"), ("<f4", WANT))
            (self.folder / "y.npy").unlink()

    def test_offsets_are_in_elements(self):
        self.launch(SAXPY.replace("[64, 3.0, x, y]", "[2, 1, x+16, y + 1]"))
        self.assertEqual(self.load("y.npy")[1][:4], [2, 18, 19, 2])

    def test_expect_holds_to_its_tolerance(self):
        (self.folder / "want.npy").write_bytes(npy("<f8", [*WANT[:-1], WANT[-1] * 1.001]))
        for tolerance, status in (("", 1), (", tolerance: 9e-4", 1), (", tolerance: 1.1e-3", 0)):
            self.launch(SAXPY.replace("save: y.npy", "expect: want.npy" + tolerance), status)

    def test_npy_files_of_every_kind(self):
        cases = [(npy(order + code, [0, 1, 1], version=1 + i % 3), "type: bf16,", "<f4", [0, 1, 1])
                 for i, code in enumerate(CODES) for order in "<>"]
        cases += [
            (npy(">i8", [2**62 + 1, -3]), "", "<i8", [2**62 + 1, -3]),
            (npy("<i2", [-300, 5]), "", "<i4", [-300, 5]),
            (npy("<f8", [-8, 7, 2.4]), "type: int4,", "<f4", [-8, 7, 2]),
            (npy("<f4", [1 + 2**-12]), "type: fp16,", "<f2", [1]),
            (npy("|u1", [0, 3, 1, 4, 2, 5], (2, 3), fortran=True), "", "|u1", list(range(6))),
        ]
        for i, case in enumerate(cases):
            (self.folder / f"{i}.npy").write_bytes(case[0])
        self.own(f"b{i}: {{{case[1]} init: {i}.npy, save: out{i}}}" for i, case in enumerate(cases))
        for i, case in enumerate(cases):
            self.assertEqual(self.load(f"out{i}"), case[2:])

    def test_fills(self):
        fills = {"a": "fp32, init: random", "b": "fp32, init: random", "c": "int8, init: random",
                 "d": "int32, init: {random: [-2, 2]}", "e": "int64, init: 0x7000000000000001"}
        self.own(f"{key}: {{count: 200, save: {key}, type: {how}}}" for key, how in fills.items())
        a, b, c, d, e = (self.load(name)[1] for name in fills)
        self.assertTrue(a != b and -1 <= min(a) < -0.9 and 0.9 < max(a) <= 1)
        self.assertEqual((set(c), set(d), set(e)),
                         (set(range(8)), set(range(-2, 3)), {0x7000000000000001}))

    def test_a_long_whole_number_stays_positive_as_a_float(self):
        self.launch(SAXPY.replace("3.0", str(2**63)))
        self.assertEqual(self.load("y.npy")[1][1], 2**63)

    def test_structures_and_variables(self):
        self.own(["out: {type: uint8, count: 24, save: out}", "table: {type: int32, save: table}"],
                 "kernel: keep, args: [out, [{int8: -1}, [{fp16: 0.5}, 7], 1.5, {uint64: 9}]]")
        self.assertEqual(bytes(self.load("out")[1]), struct.pack("<b3xe2xifQ", -1, 0.5, 7, 1.5, 9))
        self.assertEqual(self.load("table")[1], [2, 2, 3, 4])
        self.own(["out: {type: uint8, count: 24}", "table: {type: int32, init: iota, save: table}"],
                 "kernel: keep, args: [out, [out, out+1, out]]")
        self.assertEqual(self.load("table")[1], [1, 1, 2, 3])

    def test_mistakes_name_their_line(self):
        (self.folder / "short.npy").write_bytes(npy("<f4", [1] * 64)[:-1])
        (self.folder / "big.npy").write_bytes(npy("<i4", [300] * 64))
        for old, new, line, words in [
            ("buffers", "bufers", 2, "did you mean buffers"),
            ("init: 2", "init: 2, init: 3", 4, "init twice"),
            ("  y:", "  x:", 4, "already declared on line 3"),
            ("fp32", "float", 3, "expected one of fp64"),
            ("count: 64", "count: -1", 3, "whole number"),
            ("iota", "itoa", 3, "expected a number, iota"),
            ("iota", "absent.npy", 3, "cannot open"),
            ("iota", "short.npy", 3, "cut short"),
            ("iota", "saxpy.ptx", 3, "not a .npy file"),
            ("64, init: iota", "65, init: big.npy", 3, "has 64 elements"),
            ("fp32, count: 64, init: iota", "int8, init: big.npy", 3, "int8 cannot hold"),
            ("save: y.npy", "save: nowhere/y.npy", 4, "cannot write"),
            ("save: y.npy", "save: job", 4, "would destroy"),
            ("save: y.npy", "save: saxpy.ptx", 4, "would destroy"),
            ("fp32, count: 64, init: iota", "int8, count: 64, init: {random: [0, 300]}", 3, "ends"),
            ("save: y.npy", "tolerance: 1", 4, "needs an `expect`"),
            ("saxpy.ptx", "absent.ptx", 1, "cannot open"),
            ("kernel: saxpy", "kernel: daxpy", 6, "choose from saxpy"),
            ("grid: [2]", "grid: [0]", 6, "from 1 to"),
            ("block: [32], ", "", 6, "needs a block"),
            ("x, y]", "x]", 6, "takes 4 arguments"),
            ("x, y]", "x, yy]", 6, "did you mean y"),
            ("x, y]", "x+65, y]", 6, "0 to 64 elements"),
            ("3.0, x", "x, 3.0", 6, "argument 2 is a number"),
            ("[64,", "[0.5,", 6, "argument 1"),
            ("[64,", "[&loop [*loop],", 6, "too deep"),
            ("{kernel", "&loop {<<: *loop, kernel", 6, "loop"),
            ("init: iota}", "init: iota", 4, "not valid YAML"),
        ]:
            with self.subTest(new):
                error = self.launch(SAXPY.replace(old, new, 1), status=2).stderr
                self.assertIn(f"job:{line}: ", error)
                self.assertIn(words, error)
        self.assertNotIn("y.npy", self.files())

    def test_tensor_maps_are_outermost_first(self):
        for keys, words in [
            ("shape: [4, 64], box: [2, 64], swizzle: 128", ""),
            ("shape: [64, 4], box: [2, 8]", "stride is 8 bytes"),
            ("shape: [4, 64], box: [64, 2]", "row of the box is 4 bytes"),
            ("shape: [4, 64], box: [2, 64], strides: [1, 64]", "the last is 1"),
            ("shape: [4, 64], box: [2, 64], strides: [128, 1]", "spans 448 elements"),
        ]:
            launch = f"kernel: keep_map, args: [{{tensor_map: a, {keys}}}]"
            run = self.own(["a: {type: fp16, count: 256}"], launch, 2 if words else 0)
            self.assertIn(words, run.stderr)

    def compile(self, path, source="it's $(odd).cu", status=0):
        shutil.copy(EXAMPLES / "saxpy.cu", self.folder / "it's $(odd).cu")
        scratch = self.folder / "scratch"
        scratch.mkdir(exist_ok=True)
        run = self.launch(SAXPY.replace("saxpy.ptx", source), status,
                          env={**os.environ, "PATH": path, "TMPDIR": str(scratch)})
        self.assertEqual(list(scratch.iterdir()), [])
        return run.stderr

    def test_with_no_compiler_it_says_what_to_install(self):
        self.assertIn("install the CUDA toolkit or clang", self.compile(str(self.folder), status=2))

    @unittest.skipUnless(shutil.which("nvcc"), "nvcc is not installed")
    def test_nvcc(self):
        self.compile(os.environ["PATH"])
        self.assertEqual(self.load("y.npy")[1], WANT)

    @unittest.skipUnless(shutil.which("clang"), "clang is not installed")
    def test_clang(self):
        (self.folder / "clang").symlink_to(shutil.which("clang"))
        self.compile(str(self.folder))
        self.assertEqual(self.load("y.npy")[1], WANT)
        self.write("bad.cu", "\n__global__ void saxpy() { undeclared(); }\n")
        self.assertIn("bad.cu:2:", self.compile(str(self.folder), "bad.cu", status=2))


if __name__ == "__main__":
    unittest.main()
