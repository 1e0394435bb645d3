/* Occupancy, block dispatch, streams and host copies. */
#include <math.h>
#include <string.h>

#include "support/support.h"

#define CHAIN "100*1 R1 FFMA 3 R1 R2 R3 0\n0 EXIT 0 0\n" /* 400 cycles */

static void the_scarcest_resource_sets_occupancy(void **state)
{
    (void)state;
    static const struct {
        const char *config;
        unsigned warps, registers, shared, blocks;
        enum occupancy_limit limit;
    } cases[] = {
        {"h100", 8, 16, 0, 8, LIMIT_WARPS},
        {"h100", 1, 16, 0, 32, LIMIT_BLOCKS},
        {"h100", 8, 64, 0, 4, LIMIT_REGISTERS},
        {"h100", 8, 33, 0, 6, LIMIT_REGISTERS},     /* rounded up to 40 */
        {"h100", 1, 168, 0, 12, LIMIT_REGISTERS},   /* three warps in each sub-core */
        {"h100", 4, 16, 57 << 10, 3, LIMIT_SHARED}, /* four would fit, but for the reserved KiB */
        {"v100", 4, 16, 24 << 10, 4, LIMIT_SHARED},
        {"h100 l1.size=64KiB", 4, 16, 20 << 10, 3, LIMIT_SHARED},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sass_kernel kernel = {.warps = cases[i].warps,
                                     .registers = cases[i].registers,
                                     .shared = cases[i].shared,
                                     .code = "0 EXIT 0 0"};
        struct outcome *outcome = run_kernel(&kernel, cases[i].config);
        assert_int_equal(outcome->result.kernels.items->kernel.occupancy.blocks, cases[i].blocks);
        assert_int_equal(outcome->result.kernels.items->kernel.occupancy.limit, cases[i].limit);
        outcome_free(outcome);
    }
}

static void a_kernel_that_cannot_run_is_refused_with_the_cause(void **state)
{
    (void)state;
    static const struct {
        struct sass_kernel kernel;
        const char *settings, *cause;
    } cases[] = {
        {{.warps = 32, .code = CHAIN},
         "toy sm.max_warps=16",
         "it has 32 warps, and sm.max_warps is 16"},
        {{.warps = 32, .registers = 128, .code = CHAIN}, "h100", "need 131072 registers"},
        {{.shared = 100000, .code = CHAIN}, "v100", "shared.size is 98304"},
        {{.blocks = 4, .cluster = 4, .code = CHAIN},
         "toy sm.max_blocks=1",
         "a cluster of 4 blocks"},
        {{.code = "1 R0 HMMA.16816.F32 0 0"}, "h100 tensor.units=0", "tensor.units is 0 (--set"},
        {{.code = "1 R0 HMMA.16816.F32.BF16 0 0"}, "v100", "tensor.bf16 is 0 (preset v100:"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct trace *trace = trace_of(&cases[i].kernel);
        struct outcome *outcome = try_run(trace, cases[i].settings, (struct engine_options){0});
        assert_int_equal(outcome->err.status, ST_BAD_INPUT);
        assert_contains(outcome->err.text, "kernel kernel-1 on ");
        assert_contains(outcome->err.text, cases[i].cause);
        outcome_free(outcome);
        trace_close(trace);
    }
}

static void blocks_wait_for_a_slot_the_turnaround_and_the_rate(void **state)
{
    (void)state;
    const struct sass_kernel six = {.blocks = 6, .code = CHAIN};
    assert_int_equal(measure(&six, "toy sm.count=1 sm.max_blocks=1", "cycles"), 100 + 6 * 450);
    assert_int_equal(measure(&six, "toy sm.count=3 sm.max_blocks=1", "cycles"), 100 + 2 + 2 * 450);
    assert_int_equal(measure(&six, "toy sm.count=6 dispatch.rate=100MHz", "cycles"),
                     100 + 50 + 450);
    assert_int_equal(measure(&six, "toy sm.count=6 run.launch=graph", "cycles"), 50 + 5 + 450);
    /* Clusters of two leave the third SM idle. */
    const struct sass_kernel pairs = {.blocks = 6, .cluster = 2, .code = CHAIN};
    assert_int_equal(measure(&pairs, "toy sm.count=3 sm.max_blocks=1", "cycles"), 100 + 3 * 450);
}

static struct outcome *run_list(const char *list, const char *settings)
{
    write_text("kernelslist.g", list);
    struct trace *trace = open_input("kernelslist.g");
    struct outcome *outcome = run(trace, settings);
    trace_close(trace);
    return outcome;
}

static void only_kernels_in_different_streams_overlap(void **state)
{
    (void)state;
    static const struct {
        const char *list, *settings;
        unsigned cycles;
    } cases[] = {
        {"kernel-1\nkernel-1\n", "toy", 2 * 550},
        {"kernel-1\nkernel-2\n", "toy", 550 + 1},
        {"kernel-1\nkernel-2\n", "toy dispatch.max_kernels=1", 2 * 550},
        {"kernel-1\nkernel-2\n", "toy sm.count=1 sm.max_blocks=1", 100 + 2 * 450},
        {"kernel-1\nMemcpyHtoD,0x0,128\nkernel-2\n", "toy", 2 * 550},
        {"kernel-1\nkernel-2\nMemcpyHtoD,0x0,128\nkernel-2\nkernel-1\n", "toy", 2 * 551},
    };
    write_kernel("kernel-1", &(struct sass_kernel){.stream = 7, .code = CHAIN});
    write_kernel("kernel-2", &(struct sass_kernel){.stream = 8, .code = CHAIN});
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct outcome *outcome = run_list(cases[i].list, cases[i].settings);
        assert_metric(outcome, "cycles", cases[i].cycles);
        outcome_free(outcome);
    }
}

static void read_64_kib(FILE *out, unsigned block, unsigned warp, const void *context)
{
    (void)block, (void)warp, (void)context;
    for (unsigned line = 0; line < 512; line++)
        fprintf(out, "@0 1 R4 LDG.E 1 R2 4 1 0x7f123450%03x0 4\n", line * 8);
}

static void a_host_copy_is_timed_apart_and_leaves_in_l2_what_fits(void **state)
{
    (void)state;
    write_kernel("kernel-1", &(struct sass_kernel){.writer = read_64_kib});
    struct outcome *cold = run_list("kernel-1\n", "toy");
    struct outcome *warm = run_list("kernel-1\n", "toy run.warmup=1");
    struct outcome *copied = run_list("MemcpyHtoD,0x7f1234500000,65536\nkernel-1\n", "toy");
    struct outcome *pushed_out = run_list("MemcpyHtoD,0x7f1234500000,8000000\nkernel-1\n", "toy");
    assert_metric(cold, "dram_read_bytes", 65536);
    assert_metric(cold, "copy_us", 0);
    assert_metric(warm, "dram_read_bytes", 0);
    assert_metric(warm, "warp_instructions", 512);
    assert_metric(warm, "l1_hit_rate", 0);
    assert_metric(copied, "dram_read_bytes", 0);
    assert_metric(copied, "time_us", metric(warm, "time_us"));
    assert_metric(pushed_out, "dram_read_bytes", 65536);
    assert_true(fabs(metric(pushed_out, "copy_us") - 1001) < 0.5); /* 8 GB/s, after 1 us */
    outcome_free(cold);
    outcome_free(warm);
    outcome_free(copied);
    outcome_free(pushed_out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_scarcest_resource_sets_occupancy),
        cmocka_unit_test(a_kernel_that_cannot_run_is_refused_with_the_cause),
        cmocka_unit_test(blocks_wait_for_a_slot_the_turnaround_and_the_rate),
        cmocka_unit_test(only_kernels_in_different_streams_overlap),
        cmocka_unit_test(a_host_copy_is_timed_apart_and_leaves_in_l2_what_fits),
    };
    return run_in_scratch_folder(tests);
}
