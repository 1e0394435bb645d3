/* Hopper's units: mbarriers, the TMA, clusters, warpgroup MMAs and setmaxnreg. */
#include <math.h>
#include <string.h>

#include "stats/verdict.h"
#include "support/script.h"

#define WARM APART " run.warmup=1"

/* Each SM keeps the latencies and rates of the whole GPU, which takes far longer to build. */
/* Scripts are unrolled, and stand for loops whose code an SM has already fetched. */
#define H100 "h100 sm.fetch_lines=0 sm.count=2 l2.size=4MiB hbm.channels=16"

enum { BARRIER = 0x48, RANK_0 = 1 << SHARED_RANK_SHIFT, RANK_1 = 2 << SHARED_RANK_SHIFT };

static void mbarrier(struct script *script, unsigned warp, enum op_kind kind, unsigned address,
                     uint32_t value)
{
    say(script, warp, (struct op){.kind = (uint8_t)kind, .space = SPACE_SHARED}, address, value);
}

static void arrive(struct script *script, unsigned warp, unsigned flags, uint32_t value)
{
    say(script, warp,
        (struct op){.kind = OP_MBARRIER_ARRIVE, .space = SPACE_SHARED, .arg = {flags}}, BARRIER,
        value);
}

static void plain(struct script *script, unsigned warp, enum op_kind kind, uint32_t a, uint32_t b)
{
    say(script, warp, (struct op){.kind = (uint8_t)kind, .arg = {a, b}}, 0, 0);
}

/* Three ops, after which only the bytes are missing. */
static void expect_bytes(struct script *script, unsigned warp, uint32_t bytes)
{
    mbarrier(script, warp, OP_MBARRIER_INIT, BARRIER, 1);
    mbarrier(script, warp, OP_MBARRIER_EXPECT, BARRIER, bytes);
    arrive(script, warp, 0, 1);
}

static struct bulk rows(uint64_t address, uint32_t count, uint32_t row_bytes, uint64_t stride)
{
    return (struct bulk){address, {stride}, {count, 1, 1, 1}, row_bytes, count * row_bytes,
                         BARRIER, 0};
}

/* Runs it one way only, for the kernels that are too long to run in all. */
static struct outcome *run_once(struct script *script, const char *settings)
{
    struct trace *trace = script_end(script);
    struct outcome *outcome = run(trace, settings);
    trace_close(trace);
    return outcome;
}

static double measure_once(struct script *script, const char *settings, const char *name)
{
    struct outcome *outcome = run_once(script, settings);
    double value = metric(outcome, name);
    outcome_free(outcome);
    return value;
}

static void an_mbarrier_phase_needs_its_arrivals_and_its_bytes(void **state)
{
    (void)state;
    for (uint32_t bytes = 60; bytes <= 64; bytes += 4) {
        struct script *script = script_begin(1, 2, 1);
        mbarrier(script, 0, OP_MBARRIER_INIT, BARRIER, 2);
        mbarrier(script, 0, OP_MBARRIER_WAIT, BARRIER, 0);
        say_sleep(script, 1, 100);
        mbarrier(script, 1, OP_MBARRIER_EXPECT, BARRIER, 64);
        arrive(script, 1, 0, 2);
        say_sleep(script, 1, 500);
        mbarrier(script, 1, OP_MBARRIER_COMPLETE, BARRIER, bytes);
        if (bytes < 64) {
            script_must_fail(script, APART, ST_DEADLOCK,
                             "at line 2, pc 0x0010 (mbarrier_wait), waits for phase 0 of the "
                             "mbarrier at 0x48, which lacks 0 of 2 arrivals and 4 bytes");
            continue;
        }
        /* It is a wait for memory from cycle 100, when bytes are first expected. */
        struct outcome *outcome = script_run(script, APART);
        assert_metric(outcome, "stall_barrier", 100 - 2);
        assert_metric(outcome, "stall_long_scoreboard", 502 + 10);
        outcome_free(outcome);
    }
}

static void arrivals_may_drop_out_add_themselves_or_spill_over(void **state)
{
    (void)state;
    static const struct {
        unsigned flags, value, parity; /* of the first arrival; of the last phase that ends */
    } cases[] = {{0, 2, 0}, {ARRIVE_DROP, 2, 1}, {0, 5, 1}, {ARRIVE_EXTRA, 9, 1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (unsigned parity = 0; parity < 2; parity++) {
            struct script *script = script_begin(1, 1, 1);
            mbarrier(script, 0, OP_MBARRIER_INIT, BARRIER, 3);
            arrive(script, 0, cases[i].flags, cases[i].value);
            arrive(script, 0, 0, 1);
            arrive(script, 0, 0, 1);
            mbarrier(script, 0, OP_MBARRIER_WAIT, BARRIER, parity);
            if (parity == cases[i].parity)
                assert_int_equal(measure_once(script, APART, "stall_short_scoreboard"), 10 - 1);
            else
                script_must_fail(script, APART, ST_DEADLOCK, "of the mbarrier at 0x48");
        }
    }
}

static void an_arrival_can_follow_only_the_earlier_copies(void **state)
{
    (void)state;
    const struct op copy = {.kind = OP_COPY_ASYNC, .space = SPACE_GLOBAL};
    for (unsigned extra = 0; extra <= ARRIVE_EXTRA; extra += ARRIVE_EXTRA) {
        struct script *script = script_begin(1, 1, 1);
        mbarrier(script, 0, OP_MBARRIER_INIT, BARRIER, extra ? 1 : 2);
        say(script, 0, copy, 0, 0);
        arrive(script, 0, ARRIVE_AFTER_COPIES | extra, 1);
        say(script, 0, copy, 0x400, 0); /* in another row of the bank, so it lands later */
        arrive(script, 0, 0, 1);
        mbarrier(script, 0, OP_MBARRIER_WAIT, BARRIER, 0);
        assert_int_equal(script_measure(script, APART " hbm.banks=1", "stall_long_scoreboard"),
                         1 + 192 + 10 - 6);
    }
}

static void an_asynchronous_copy_writes_the_banks(void **state)
{
    (void)state;
    /* 512 bytes take four passes to read from L1 and four to write. Passing L1 by takes one. */
    for (unsigned flags = 0; flags <= OP_BYPASS_L1; flags++) {
        struct script *script = script_begin(1, 1, 1);
        say(script, 0,
            (struct op){
                .kind = OP_COPY_ASYNC, .space = SPACE_GLOBAL, .width = 16, .flags = (uint8_t)flags},
            0, 0);
        assert_int_equal(script_measure(script, APART, "l1_wavefronts"), flags ? 1 + 4 : 4 + 4);
    }
}

static struct script *load_and_wait(struct bulk bulk)
{
    struct script *script = script_begin(1, 1, 1);
    expect_bytes(script, 0, bulk.bytes);
    say_bulk(script, 0, BULK_LOAD, bulk);
    mbarrier(script, 0, OP_MBARRIER_WAIT, BARRIER, 0);
    return script;
}

/* From the copy's issue until the warp goes on. */
static double load_cycles(struct bulk bulk, const char *settings)
{
    return measure_once(load_and_wait(bulk), settings, "warp_cycles") - 3;
}

static void a_bulk_load_takes_its_latency_and_its_rate(void **state)
{
    (void)state;
    /* tma.latency, the port, the network and L2, a cycle to land, and the mbarrier. */
    const double least = 10 + 1 + 2 * 40 + 9 + 1 + 10;
    assert_int_equal(load_cycles(rows(0, 1, 32, 0), WARM), least);
    assert_int_equal(load_cycles(rows(0, 8, 32, 128), WARM " tma.requests=1"), least + 7 * 90);
    assert_int_equal(load_cycles(rows(0, 8, 32, 128), WARM " tma.width=4"), least + 7 + 7 * 8);

    /* A box that is wholly outside its tensor asks memory for nothing. */
    struct bulk outside = rows(0, 0, 128, 0);
    outside.bytes = 4096;
    assert_int_equal(load_cycles(outside, APART), 20 + 10);

    /* Each of these 12 rows straddles two lines, and wastes half of two sectors. */
    struct outcome *outcome = script_run(
        load_and_wait((struct bulk){0x70, {256, 0, 4096}, {3, 1, 4, 1}, 64, 1024, BARRIER, 0}),
        APART);
    assert_metric(outcome, "global_requests", 1);
    assert_metric(outcome, "global_bytes", 12 * 64);
    assert_metric(outcome, "dram_read_bytes", 12 * 96);
    assert_metric(outcome, "tma_port_cycles", 12 * 2);
    const double sm_cycles = metric(outcome, "cycles") * outcome->config.sm_count;
    assert_true(fabs(metric(outcome, "noc_utilization") * sm_cycles - 12 * 2) < 1e-9);
    assert_metric(outcome, "l2_lookups", 12 * 2);
    assert_metric(outcome, "l1_load_sectors", 0);
    assert_metric(outcome, "l1_wavefronts", 12 * 96 / 128.0);
    outcome_free(outcome);
}

static void bulk_stores_are_awaited_in_groups_or_at_the_exit(void **state)
{
    (void)state;
    for (uint32_t pending = 0; pending < 2; pending++) {
        struct script *script = script_begin(1, 1, 1);
        say_bulk(script, 0, pending ? BULK_REDUCE : BULK_STORE, rows(0, 1, 32, 0));
        plain(script, 0, OP_GROUP_COMMIT, GROUP_BULK, 0);
        plain(script, 0, OP_GROUP_WAIT, GROUP_BULK, pending);
        struct outcome *outcome = script_run(script, WARM);
        assert_metric(outcome, pending ? "stall_drain" : "stall_long_scoreboard", 10 + 90 - 22);
        assert_metric(outcome, pending ? "l2_atomic_sectors" : "l2_write_sectors", 1);
        assert_metric(outcome, "cycles", 150 + 10 + 90);
        outcome_free(outcome);
    }
}

static void a_wait_for_a_stores_source_does_not_wait_for_l2(void **state)
{
    (void)state;
    struct script *script = script_begin(1, 1, 1);
    say_bulk(script, 0, BULK_STORE, rows(0, 1, 32, 0));
    plain(script, 0, OP_GROUP_COMMIT, GROUP_BULK, 0);
    say(script, 0, (struct op){.kind = OP_GROUP_WAIT, .flags = OP_BLOCK_SCOPE, .arg = {GROUP_BULK}},
        0, 0);
    /* The warp leaves after tma.issue and two ops, but the kernel lasts until the write lands. */
    struct outcome *outcome = script_run(script, WARM);
    assert_metric(outcome, "warp_cycles", 20 + 2);
    assert_metric(outcome, "cycles", 150 + 10 + 90);
    outcome_free(outcome);
}

static void a_prefetch_fills_l2_and_a_full_queue_holds_warps(void **state)
{
    (void)state;
    struct script *script = script_begin(1, 2, 1);
    for (unsigned i = 0; i < 200; i++)
        say_bulk(script, i % 2, BULK_PREFETCH, rows(i / 2 * UINT64_C(128), 1, 128, 0));
    struct outcome *outcome = script_run(script, APART " tma.issue=1 tma.requests=1");
    assert_metric(outcome, "l2_misses", 100 * 4);
    assert_metric(outcome, "l2_hits", 100 * 4);
    assert_metric(outcome, "l1_wavefronts", 0);
    assert_true(metric(outcome, "stall_mio_throttle") > 2 * 130 * 90);
    outcome_free(outcome);
}

static void cluster_sync(struct script *script, unsigned warp)
{
    plain(script, warp, OP_CLUSTER_ARRIVE, 0, 0);
    plain(script, warp, OP_CLUSTER_WAIT, 0, 0);
}

static void a_copy_reaches_other_blocks_for_one_read(void **state)
{
    (void)state;
    for (enum bulk_kind kind = BULK_LOAD; kind <= BULK_SHARED; kind += BULK_SHARED) {
        struct script *script = script_begin(6, 1, 3);
        for (unsigned block = 0; block < 6; block++) {
            struct bulk bulk = rows(block * UINT64_C(8192), 1, 2500, 0);
            bulk.multicast =
                kind == BULK_LOAD ? 0xff06 : 0; /* ranks that do not exist are ignored */
            bulk.barrier += RANK_1;
            expect_bytes(script, block, bulk.bytes);
            cluster_sync(script, block);
            if (block % 3 == 2)
                say_bulk(script, block, kind, bulk);
            if (block % 3 == 1 || (block % 3 == 2 && kind == BULK_LOAD))
                mbarrier(script, block, OP_MBARRIER_WAIT, BARRIER, 0);
        }
        struct outcome *outcome = script_run(script, APART);
        assert_metric(outcome, "l2_read_sectors", kind == BULK_LOAD ? 2 * 79 : 0);
        assert_metric(outcome, "cluster_bytes", kind == BULK_LOAD ? 0 : 2 * 2500);
        assert_in_range(metric(outcome, "l1_wavefronts"), 4 * 20 - 2, 4 * 20); /* in four blocks */
        outcome_free(outcome);
    }
}

static void the_cluster_barrier_waits_for_every_warp_that_is_left(void **state)
{
    (void)state;
    for (unsigned late = 0; late < 3; late++) {
        struct script *script = script_begin(2, 2, 2);
        cluster_sync(script, 0);
        say_sleep(script, 3, 300);
        if (late == 1)
            plain(script, 3, OP_CLUSTER_ARRIVE, 0, 0);
        if (late == 2) {
            mbarrier(script, 3, OP_MBARRIER_WAIT, BARRIER, 0);
            script_must_fail(script, APART, ST_DEADLOCK,
                             "the cluster barrier, which 1 of 2 blocks have wholly reached");
        } else {
            assert_int_equal(script_measure(script, APART, "stall_barrier"),
                             300 + late + 40 + 20 - 2);
        }
    }
}

static double remote_load_cycles(unsigned rank, unsigned partner_stays, const char *settings)
{
    struct script *script = script_begin(2, 1, 2);
    const struct op load = {
        .kind = OP_LOAD, .space = SPACE_SHARED, .write_count = 1, .writes = {{1, 1}}};
    say(script, 0, load, rank, 0);
    say(script, 0, (struct op){.kind = OP_NOP, .read_count = 1, .reads = {{1, 1}}}, 0, 0);
    say_sleep(script, 1, partner_stays);
    struct outcome *outcome = run_once(script, settings);
    double cycles =
        1 + metric(outcome, "stall_long_scoreboard") + metric(outcome, "stall_short_scoreboard");
    outcome_free(outcome);
    return cycles;
}

static void a_block_reaches_its_partners_memory_even_after_it_has_left(void **state)
{
    (void)state;
    assert_int_equal(remote_load_cycles(RANK_0, 500, APART), 10);
    assert_int_equal(remote_load_cycles(RANK_1, 500, APART), 10 + 2 * 40);
    assert_int_equal(remote_load_cycles(RANK_1, 1, APART), 10 + 2 * 40);

    /* The second cluster takes the first one's places, and must not get its late arrivals. */
    struct script *script = script_begin(4, 1, 2);
    mbarrier(script, 0, OP_MBARRIER_ARRIVE, RANK_1 + BARRIER, 1);
    mbarrier(script, 3, OP_MBARRIER_INIT, BARRIER, 1);
    mbarrier(script, 3, OP_MBARRIER_WAIT, BARRIER, 0);
    say_sleep(script, 2, 300);
    mbarrier(script, 2, OP_MBARRIER_ARRIVE, RANK_1 + BARRIER, 1);
    assert_int_equal(
        script_measure(script, APART " sm.max_blocks=1 cluster.latency=200", "stall_barrier"),
        300 + 1 + 200 + 10 - 2);
}

static void more_registers_come_when_others_give_them_up(void **state)
{
    (void)state;
    static const struct {
        unsigned wanted, kept, stall; /* by warp 0; by warp 1, of which 0 waits for warp 0 */
    } cases[] = {{64, 24, 0}, {104, 24, 300}, {255, 24, 300}, {104, 0, 300 + 10}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct script *script = script_begin(1, 2, 1);
        mbarrier(script, 1, OP_MBARRIER_INIT, BARRIER, 1);
        plain(script, 0, OP_SET_REGISTERS, cases[i].wanted, 0);
        say_sleep(script, 0, 1);
        arrive(script, 0, 0, 1);
        say_sleep(script, 1, 299);
        if (cases[i].kept)
            plain(script, 1, OP_SET_REGISTERS, cases[i].kept, 0);
        else
            mbarrier(script, 1, OP_MBARRIER_WAIT, BARRIER, 0);
        say_sleep(script, 1, 500);
        assert_int_equal(script_measure(script, APART, "stall_barrier"),
                         cases[i].stall + !cases[i].kept);
    }
}

static struct op mma(enum op_kind kind, uint16_t n, uint16_t k, bool a_is_shared)
{
    return (struct op){.kind = (uint8_t)kind,
                       .width = 4,
                       .matrix_type = MATRIX_BF16,
                       .m = 16,
                       .n = n,
                       .k = k,
                       .arg = {a_is_shared}};
}

static void warpgroup_mmas_queue_and_share_the_register_banks(void **state)
{
    (void)state;
    /* Each of six MMAs takes 256 cycles. The last must wait for room, unless the queue is long. */
    for (unsigned depth = 1; depth <= 7; depth += 3) {
        struct script *script = script_begin(1, 1, 1);
        char settings[128];
        for (unsigned i = 0; i < 6; i++)
            say(script, 0, mma(OP_MATRIX_ASYNC, 32, 16, false), 0, 0);
        snprintf(settings, sizeof settings, APART " tensor.async_queue=%u", depth);
        assert_int_equal(script_measure(script, settings, "stall_gmma"),
                         depth < 6 ? (6 - depth) * 256 - 5 : 0);
    }
    /* Adds that all read one bank go at half their rate beside an MMA whose sums are there too. */
    const struct op add = {.kind = OP_INT, .read_count = 1, .reads = {{4, 1}}};
    for (unsigned shares = 0; shares < 2; shares++) {
        struct script *script = script_begin(1, 1, 1);
        say(script, 0, mma(OP_MATRIX_ASYNC, 32, 16, false), 0, 0);
        for (unsigned i = 0; i < 100; i++)
            say(script, 0, add, 0, 0);
        const char *settings = shares ? APART
                                   " int.lanes=128 sm.operand_reuse=0 tensor.async_registers=1"
                                      : APART " int.lanes=128 sm.operand_reuse=0";
        assert_in_range(script_measure(script, settings, "stall_dispatch_stall"), shares * 95,
                        shares * 100);
    }
}

static void a_gpu_refuses_what_it_lacks(void **state)
{
    (void)state;
    struct script *script = script_begin(1, 1, 1);
    say(script, 0, mma(OP_MATRIX_ASYNC, 8, 16, true), 0, 0);
    script_must_fail(script, "a100", ST_BAD_INPUT, "warpgroup MMAs, but tensor.async is 0 (preset");
    script_must_fail(load_and_wait(rows(0, 1, 16, 0)), "v100", ST_BAD_INPUT, "tma.width is 0 B");
    script_must_fail(script_begin(2, 1, 2), "a100", ST_BAD_INPUT, "cluster.max_blocks is 1");
    script = script_begin(1, 1, 1);
    cluster_sync(script, 0);
    script_must_fail(script, "a100", ST_BAD_INPUT, "needs clusters, but cluster.max_blocks is 1");
    script_must_fail(
        load_and_wait((struct bulk){.counts = {1U << 31, 1U << 31, 4, 1}, .row_bytes = 16}), "toy",
        ST_BAD_INPUT, "copies more than 1 MiB");
}

static void check_near(const char *what, double simulated, double measured)
{
    printf("h100  %-36s %8.4g simulated, %8.4g measured\n", what, simulated, measured);
    expect(fabs(simulated / measured - 1) < 0.05, "that is more than 5%% off");
}

/* Cycles for each MMA, when every sub-core runs a long series. */
static double mma_cycles(struct op op)
{
    double cycles[2];
    for (unsigned i = 0; i < 2; i++) {
        struct script *script = script_begin(1, 4, 1);
        for (unsigned count = 0; count < 4 * 50 * (i + 1); count++)
            say(script, count % 4, op, 0, 0);
        cycles[i] = measure_once(script, H100, "cycles");
    }
    return (cycles[1] - cycles[0]) / 50;
}

static void the_h100_preset_takes_its_measured_times(void **state)
{
    (void)state;
    static const struct {
        uint16_t n, shared, registers;
    } shapes[] = {{8, 18, 13}, {16, 20, 13}, {32, 24, 16}, {64, 32, 32}, {256, 128, 128}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        assert_int_equal(mma_cycles(mma(OP_MATRIX_ASYNC, shapes[i].n, 16, true)), shapes[i].shared);
        assert_int_equal(mma_cycles(mma(OP_MATRIX_ASYNC, shapes[i].n, 16, false)),
                         shapes[i].registers);
    }
    check_near("mma.sync m16n8k16, of peak", 4 / mma_cycles(mma(OP_MATRIX, 8, 16, false)), 0.65);
    check_near("mma.sync m16n8k8, of peak", 2 / mma_cycles(mma(OP_MATRIX, 8, 8, false)), 0.48);
    /* It takes two rounds to warm L2 for both SMs, whose partitions differ. */
    for (uint32_t bytes = 1 << 9; bytes <= 1 << 17; bytes *= 4)
        check_near("bulk load from L2, cycles",
                   load_cycles(rows(0, 1, bytes, 0), H100 " run.warmup=2"), 340 + bytes / 107.0);
    check_near("another block's shared memory", remote_load_cycles(RANK_1, 500, H100),
               (181 + 207) / 2.0);
    struct script *script = script_begin(2, 1, 2);
    for (unsigned block = 0; block < 2; block++) {
        plain(script, block, OP_FENCE, 0, 0);
        cluster_sync(script, block);
    }
    check_near("cluster barrier, with its fence", measure_once(script, H100, "warp_cycles") / 2,
               360);
}

/* A 128 x n x 64 tile in four stages. Warps 0 to 7 multiply, and warp 8 loads. */
static struct outcome *run_gemm(uint16_t n, unsigned steps, const char *settings)
{
    enum { STAGES = 4, FULL = 0x100, EMPTY = 0x200, CONSUMERS = 8 };
    const uint64_t pitch = steps * UINT64_C(128);
    struct script *script = script_begin(1, CONSUMERS + 1, 1);
    for (unsigned stage = 0; stage < STAGES; stage++) {
        mbarrier(script, CONSUMERS, OP_MBARRIER_INIT, FULL + 8 * stage, 1);
        mbarrier(script, CONSUMERS, OP_MBARRIER_INIT, EMPTY + 8 * stage, CONSUMERS);
    }
    for (unsigned warp = 0; warp <= CONSUMERS; warp++)
        plain(script, warp, OP_BARRIER, 0, 0);
    for (unsigned step = 0; step < steps; step++) {
        const unsigned stage = 8 * (step % STAGES), parity = step / STAGES % 2;
        struct bulk a = rows(step * UINT64_C(128), 128, 128, pitch),
                    b = rows(a.address + 128 * pitch, n, 128, pitch);
        a.barrier = b.barrier = FULL + stage;
        mbarrier(script, CONSUMERS, OP_MBARRIER_WAIT, EMPTY + stage, !parity);
        mbarrier(script, CONSUMERS, OP_MBARRIER_EXPECT, FULL + stage, a.bytes + b.bytes);
        mbarrier(script, CONSUMERS, OP_MBARRIER_ARRIVE, FULL + stage, 1);
        say_bulk(script, CONSUMERS, BULK_LOAD, a);
        say_bulk(script, CONSUMERS, BULK_LOAD, b);
        for (unsigned warp = 0; warp < CONSUMERS; warp++) {
            mbarrier(script, warp, OP_MBARRIER_WAIT, FULL + stage, parity);
            for (unsigned k = 0; k < 64; k += 16)
                say(script, warp, mma(OP_MATRIX_ASYNC, n, 16, true), 0, 0);
            plain(script, warp, OP_GROUP_COMMIT, GROUP_MATRIX, 0);
            plain(script, warp, OP_GROUP_WAIT, GROUP_MATRIX, 0);
            mbarrier(script, warp, OP_MBARRIER_ARRIVE, EMPTY + stage, 1);
        }
    }
    return run_once(script, settings);
}

static void a_pipelined_gemm_is_bound_by_what_it_lacks(void **state)
{
    (void)state;
    static const struct {
        const char *settings, *verdict;
        double used, hidden; /* of the Tensor Cores' peak; of the latency. Each is within 0.05. */
        uint16_t n;
    } cases[] = {
        {H100 " sm.count=1", "Compute-bound: Tensor Core", 0.95, 0.95, 256},
        {H100 " sm.count=1 hbm.bandwidth=40GB/s", "Memory-bound: HBM", 0.33, 0.33, 256},
        /* Each 16 cycles of work need 24 passes for the operands, and 10 to bring them in. */
        {H100 " sm.count=1 run.warmup=1", "Memory-bound: L1/shared", 16 / 34.0, 0.95, 32},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct outcome *outcome = run_gemm(cases[i].n, 64, cases[i].settings);
        const double used = metric(outcome, "tensor_utilization"),
                     hidden = metric(outcome, "latency_hidden");
        const struct verdict verdict = run_verdict(&outcome->result);
        printf("128x%-3u tile: %.3f of peak, %.3f hidden\n", cases[i].n, used, hidden);
        assert_contains(verdict.text, cases[i].verdict);
        assert_true(fabs(used - cases[i].used) < 0.05 && fabs(hidden - cases[i].hidden) < 0.05);
        assert_metric(outcome, "global_bytes", 64 * (128 + cases[i].n) * 128);
        outcome_free(outcome);
    }
}

static void write_own_code(FILE *out, unsigned block, unsigned warp, const void *context)
{
    (void)block;
    fputs(((const char *const *)context)[warp], out);
}

#define SYNCS(opcode, value) "=1 0 SYNCS." opcode " 2 UR4 R3 8 2 0x400 0 0 Val 1 0 1 " value "\n"
#define READY SYNCS("EXCH.64", "1ffffe") "0 BAR.SYNC 0 0 0 0\n" SYNCS("ARRIVE.TRANS64", "20")
#define LOAD "=1 0 UTMALDG.1D 0 32 0x400 0 32 0 3 1 0x0 0 0 NoVal\n"
#define WAIT "0 BAR.SYNC 0 0 0 0\n" SYNCS("PHASECHK.TRANS64.TRYWAIT", "0")

static void an_imported_wait_is_timed_only_if_it_is_sure_to_end(void **state)
{
    (void)state;
    static const struct {
        const char *code[2], *note;
        unsigned version;
    } cases[] = {
        {{READY LOAD, WAIT}, NULL, 6},
        {{"=1 0 UTMASTG.1D 0 32 0x0 0 32 0 3 1 0x0 0 0 NoVal\n0 UTMACMDFLUSH 0 0\n0 DEPBAR.LE 0 0 "
          "0\n",
          ""},
         NULL,
         6},
        {{READY, WAIT}, "lack what ends some wait", 6},
        {{READY LOAD LOAD, WAIT SYNCS("PHASECHK.TRANS64", "80000000")}, "lack what ends", 6},
        {{READY "0 BAR.SYNC 0 0 1 64\n" LOAD, WAIT "0 BAR.ARV 0 0 1 64\n"}, "lack what ends", 6},
        {{"0 UCGABAR_ARV 0 0\n0 UCGABAR_WAIT 0 0\n0 BAR.SYNC 0 0 0 0\n", "0 BAR.SYNC 0 0 0 0\n"},
         "lack what ends",
         6},
        {{READY "=1 0 UTMALDG.1D 0 0 0\n", WAIT}, "needs tracer version 6", 5},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct trace *trace = trace_of(&(struct sass_kernel){.warps = 2,
                                                             .version = cases[i].version,
                                                             .writer = write_own_code,
                                                             .context = cases[i].code});
        struct outcome *outcome = run(trace, APART);
        assert_int_equal(trace->note_count > 0, cases[i].note != NULL);
        if (cases[i].note)
            assert_contains(trace->notes[0], cases[i].note);
        assert_int_equal(metric(outcome, "stall_long_scoreboard") > 70, !cases[i].note);
        outcome_free(outcome);
        trace_close(trace);
    }
    /* The other tests' mixed trace has a whole pipeline across a cluster, which must be kept. */
    struct trace *trace = mixed_trace(1, 2);
    assert_int_equal(trace->note_count, 0);
    trace_close(trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_mbarrier_phase_needs_its_arrivals_and_its_bytes),
        cmocka_unit_test(arrivals_may_drop_out_add_themselves_or_spill_over),
        cmocka_unit_test(an_arrival_can_follow_only_the_earlier_copies),
        cmocka_unit_test(an_asynchronous_copy_writes_the_banks),
        cmocka_unit_test(a_bulk_load_takes_its_latency_and_its_rate),
        cmocka_unit_test(bulk_stores_are_awaited_in_groups_or_at_the_exit),
        cmocka_unit_test(a_wait_for_a_stores_source_does_not_wait_for_l2),
        cmocka_unit_test(a_prefetch_fills_l2_and_a_full_queue_holds_warps),
        cmocka_unit_test(a_copy_reaches_other_blocks_for_one_read),
        cmocka_unit_test(the_cluster_barrier_waits_for_every_warp_that_is_left),
        cmocka_unit_test(a_block_reaches_its_partners_memory_even_after_it_has_left),
        cmocka_unit_test(more_registers_come_when_others_give_them_up),
        cmocka_unit_test(warpgroup_mmas_queue_and_share_the_register_banks),
        cmocka_unit_test(a_gpu_refuses_what_it_lacks),
        cmocka_unit_test(the_h100_preset_takes_its_measured_times),
        cmocka_unit_test(a_pipelined_gemm_is_bound_by_what_it_lacks),
        cmocka_unit_test(an_imported_wait_is_timed_only_if_it_is_sure_to_end),
    };
    return run_in_scratch_folder(tests);
}
