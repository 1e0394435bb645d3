"""The built-in workloads other than gemm and attention: right answers, and visible lessons."""

import itertools
import unittest

from support.harness import Case

TYPES = ("fp32", "fp16", "bf16")


def each(name, **keys):
    """Every combination of the keys that are given as tuples."""
    choices = [value if isinstance(value, tuple) else (value,) for value in keys.values()]
    return [f"{name}:" + ",".join(f"{key}={value}" for key, value in zip(keys, values))
            for values in itertools.product(*choices)]


class Workloads(Case):
    def metrics(self, workload, config="toy", *options):
        result = self.result(config, "--no-db", "--check", workload, *options)
        self.assertEqual(result["check"]["status"], "pass", workload)
        return result["metrics"]

    def passes(self, workloads, *options):
        for workload in workloads:
            with self.subTest(workload):
                self.metrics(workload, *options)

    def variants(self, name, kernels, config="h100", **keys):
        return [self.metrics(one, config) for one in each(name, kernel=kernels, **keys)]

    def test_elementwise_operators(self):
        self.passes(each("add", rows=3, cols=701, dtype=TYPES)
                    + each("gelu", rows=3, cols=701, dtype=TYPES)
                    + each("adam", elements=1027, dtype=TYPES)
                    + ["add:rows=1,cols=1", "adam:elements=3,step=1"])

    def test_row_operators(self):
        for name in ("softmax", "layernorm", "rmsnorm"):
            # Part of a warp, several warps and a long row; aligned and not.
            self.passes(each(name, rows=3, cols=(40, 301, 16392, 8195), dtype=TYPES)
                        + each(name, rows=131, cols=(1, 3)) + each(name, rows=2, cols=1100))

    def test_transformer_operators(self):
        # Aligned rows of each type, and rows that are not. The long ones take several trips.
        shapes = ("cols=72,dtype=fp32", "cols=72,dtype=fp16", "cols=2104", "cols=2101")
        self.passes(f"{name},{shape}" for shape in shapes for name in (
            "swiglu:rows=3", "swiglu_backward:rows=3", "gelu_backward:rows=3", "dropout:rows=3",
            "dropout:rows=1,residual=1", "dropout_backward:rows=3", "quantize:rows=3",
            "quantize:rows=8,transpose=1", "add_rmsnorm:rows=3", "add_layernorm:rows=2",
            "rmsnorm_backward:rows=3,residual=1", "layernorm_backward:rows=3",
            "cross_entropy:rows=5", "cross_entropy_backward:rows=3", "argmax:rows=3",
            "embedding:rows=5,vocab=3", "embedding_backward:rows=5,vocab=3",
            "permute:rows=3,experts=4", "combine:rows=3,experts=4,top_k=3"))
        self.passes(each("rotary", rows=7, seq=3, heads=2, head_dim=(6, 32), backward=(0, 1))
                    + each("causal_softmax", batch=2, seq=(1, 37, 40))
                    + each("causal_softmax_backward", batch=2, seq=(1, 37, 40))
                    + each("route", rows=5, experts=(8, 70, 512), top_k=(1, 8))
                    + each("cast", elements=1027, dtype=TYPES)
                    + each("accumulate", elements=1027, dtype=TYPES)
                    + each("sum_squares", elements=(1, 40003), dtype=TYPES[::2])
                    + each("layernorm_backward", rows=(1, 41), cols=(1, 3, 40), residual=1)
                    + ["cast:elements=3,to=fp16", "quantize:rows=141,cols=24,transpose=1",
                       "embedding_backward:rows=9,cols=8,vocab=4093",
                       "causal_softmax:batch=1,seq=264,dtype=fp16"])

    def test_convolution(self):
        odd = {"batch": 2, "height": 9, "width": 8}
        self.passes(each("conv2d", **odd, channels=3, filters=67, kernel=("direct", "implicit"),
                         dtype=TYPES)
                    + each("conv2d", **odd, channels=24, filters=72, kernel="mma", dtype=TYPES[1:])
                    + each("conv2d", **odd, channels=8, filters=8, size=(1, 4), stride=3, padding=2,
                           kernel=("direct", "implicit", "mma")))
        wide = each("conv2d", **odd, channels=24, filters=120, dtype=TYPES[1:])
        self.passes(wide, "toy", "--set", "shared.size=96KiB", "--set", "l1.size=128KiB")

    def test_convolution_uses_the_units_that_there_are(self):
        small = "conv2d:batch=1,height=4,width=4,channels=8,filters=8,dtype=bf16"
        self.assertGreater(self.metrics(small, "a100")["tensor_utilization"], 0)
        self.assertEqual(self.metrics(small, "v100")["tensor_utilization"], 0)
        self.metrics(small, "toy", "--set", "tensor.units=0")

    def test_pooling(self):
        self.passes(each("pool2d", height=7, width=10, channels=(3, 8), size=4, stride=3, padding=2,
                         kernel=("max", "average"), dtype=TYPES)
                    + ["pool2d:height=5,width=5,channels=72"])

    def test_lessons_at_odd_sizes(self):
        self.passes(each("reduce", elements=(1, 4999),
                         kernel=("bad", "strided", "sequential", "good"))
                    + each("transpose", rows=33, cols=(1, 70), kernel=("bad", "shared", "good"))
                    + each("spmv", rows=131, cols=77, row_length=(1, 40), kernel=("bad", "good"))
                    + each("histogram", elements=3001, bins=300, skew=(30, 100),
                           kernel=("bad", "good"))
                    + each("branchy", pattern=("always", "periodic", "random"), steps=19,
                           threads=70, block=40, group=3)
                    + each("stride", space=("global", "shared"), stride=(0, 5, 64), blocks=2)
                    + each("divergence", paths=(3, 31), trips=3, blocks=1))

    def test_microbenchmarks_at_odd_sizes(self):
        kernels = ("init", "read", "copy", "scale", "triad", "triad4", "dot")
        self.passes(each("stream", kernel=kernels, dtype="fp32", elements=8201, block=100)
                    + each("stream", kernel=kernels, elements=8201, wrap=333)
                    + each("stream", elements=99, wrap=(2, 64, 1000))
                    + each("pointer_chase", footprint=(128, 3000), hops=777)
                    + ["l2_sweep:footprint=1536KiB,blocks=4", "l1_stride:stride=33,iterations=5"]
                    + each("intensity", fmas=(0, 19, 56, 136), blocks=2, iterations=3)
                    + each("fma_chains", dtype=("fp32", "fp64"), warps=3, chains=(1, 7), trips=3))

    def test_divergence_runs_each_path_in_turn(self):
        one, four = (self.metrics(f"divergence:paths={paths},blocks=1", "h100") for paths in (1, 4))
        self.assertGreater(one["simt_efficiency"], 0.95)
        self.assertAlmostEqual(four["simt_efficiency"], 1 / 4, delta=0.02)
        self.assertAlmostEqual(four["time_us"] / one["time_us"], 4, delta=0.5)
        every = self.metrics("divergence:paths=32,blocks=1,trips=64")
        self.assertAlmostEqual(every["simt_efficiency"], 1 / 32, delta=0.003)

    def test_each_reduction_mends_one_fault(self):
        ladder = self.variants("reduce", ("divergent", "strided", "sequential", "shuffle"), "toy",
                               elements=8192)
        divergent, strided, sequential, shuffle = ladder
        self.assertLess(divergent["simt_efficiency"], strided["simt_efficiency"])
        self.assertGreater(strided["shared_bank_conflicts"], 0)
        self.assertEqual(sequential["shared_bank_conflicts"], 0)
        times = [one["time_us"] for one in ladder]
        self.assertEqual(times, sorted(times, reverse=True))
        self.assertGreater(divergent["time_us"], 4 * shuffle["time_us"])

    def test_each_transpose_mends_one_fault(self):
        naive, shared, padded = self.variants("transpose", ("naive", "shared", "padded"),
                                              rows=512, cols=512)
        self.assertEqual(naive["global_wasted_sectors"], 512 * 512 * 7 // 8)
        self.assertEqual(shared["global_wasted_sectors"], 0)
        self.assertEqual(shared["shared_bank_conflicts"], 512 * 512 * 31 // 32)
        self.assertEqual(padded["shared_bank_conflicts"], 0)
        self.assertGreater(naive["time_us"], shared["time_us"])
        self.assertGreater(shared["time_us"], padded["time_us"])

    def test_a_warp_suits_long_sparse_rows(self):
        thread, warp = self.variants("spmv", ("thread", "warp"), rows=512)
        self.assertGreater(warp["simt_efficiency"], 2 * thread["simt_efficiency"])
        self.assertGreater(thread["global_wasted_sectors"], 2 * warp["global_wasted_sectors"])
        self.assertGreater(thread["time_us"], 2 * warp["time_us"])

    def test_skew_punishes_global_atomics(self):
        even, skewed, _, shared = self.variants("histogram", ("global", "shared"), elements=32768,
                                                bins=1024, skew=(0, 90))
        self.assertGreater(skewed["time_us"], 2 * even["time_us"])
        self.assertGreater(skewed["time_us"], 2 * shared["time_us"])

    def test_blocks_per_sm_limits_residency(self):
        for blocks in (1, 2, 3):
            metrics = self.metrics(f"stream:elements=8192,block=32,blocks_per_sm={blocks}")
            self.assertAlmostEqual(metrics["occupancy"] * 32, blocks, delta=0.3 * blocks)

    def test_read_waits_for_its_load(self):
        init, read = self.variants("stream", ("init", "read"), "toy", elements=4096, block=32,
                                   blocks_per_sm=1)
        self.assertGreater(read["time_us"], 1.5 * init["time_us"])

    def test_impossible_requests(self):
        for workload, message in {
            "conv2d:kernel=mma,channels=3": "multiples of 8",
            "conv2d:kernel=mma,dtype=fp32": "fp16 or bf16",
            "conv2d:height=2,size=5,padding=1": "does not fit an image",
            "conv2d:batch=1000000": "tensor in would have",
            "pool2d:padding=2": "at most half of size",
            "histogram:bins=100000": "kernel=global",
            "route:experts=4,top_k=5": "at most experts",
            "rotary:head_dim=7": "an even number",
            "cast:dtype=fp16,to=bf16": "fp32 for one of them",
            "swiglu:rows=8388608,cols=4096": "under 2^31",
            "spmv:rows=16777216": "rows x row_length",
            "l2_sweep:footprint=600KiB": "multiple of 512 KiB",
            "l2_sweep:footprint=1G": "from 512 KiB to 16 GiB, in bytes or with a unit such as KiB",
            "add:rows=1073741824,cols=1073741824": "over the limit",
        }.items():
            run = self.gpusim("--config", "toy", "--no-db", workload, status=2)
            self.assertIn(message, run.stderr)


if __name__ == "__main__":
    unittest.main()
