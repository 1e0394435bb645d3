/* Waiting: barriers, fences, asynchronous groups, mbarriers, polls, and deadlocks. */
#include <string.h>

#include "base/file.h"
#include "support/support.h"
#include "trace/recorder.h"

#define EXIT "0 EXIT 0 0\n"
#define CHAIN "100*1 R1 FFMA 3 R1 R2 R3 0\n"
#define SYNC "0 BAR.SYNC 0 0 0 0\n"

/* Each warp gets a sub-core to itself, so only the waits connect them. */
#define APART "toy sm.subcores=4 fp32.lanes=128 lsu.lanes=128"

static void write_own_code(FILE *out, unsigned block, unsigned warp, const void *context)
{
    (void)block;
    fputs(((const char *const *)context)[warp], out);
}

static struct outcome *try_warps(const char *first, const char *second, const char *third)
{
    const char *const code[] = {first, second, third};
    struct trace *trace =
        trace_of(&(struct sass_kernel){.warps = 3, .writer = write_own_code, .context = code});
    struct outcome *outcome = try_run(trace, APART, (struct engine_options){0});
    trace_close(trace);
    return outcome;
}

static double barrier_stall(const char *first, const char *second, const char *third)
{
    struct outcome *outcome = try_warps(first, second, third);
    assert_ok(outcome->ok, outcome->err);
    double stall = metric(outcome, "stall_barrier");
    outcome_free(outcome);
    return stall;
}

static void a_barrier_holds_warps_until_the_last_arrives(void **state)
{
    (void)state;
    /* The chain's last FFMA issues in cycle 396, so its warp arrives in 397 and all go in 398. */
    assert_int_equal(barrier_stall(CHAIN SYNC EXIT, SYNC EXIT, SYNC EXIT), 2 * 397);
    /* A warp that exits, or never ran, is not waited for. */
    assert_int_equal(barrier_stall(CHAIN EXIT, SYNC EXIT, ""), 398);
    /* A named barrier waits only for its own count, and an arrival does not wait. */
    const char *pair = "0 BAR.SYNC 0 0 1 64\n" EXIT, *arrive = "0 BAR.ARV 0 0 1 64\n" EXIT;
    assert_int_equal(barrier_stall(CHAIN EXIT, pair, pair), 0);
    assert_int_equal(barrier_stall(CHAIN "0 BAR.SYNC 0 0 1 64\n" EXIT, arrive, EXIT), 0);
    assert_int_equal(barrier_stall(CHAIN "0 BAR.ARV 0 0 1 64\n" EXIT, pair, EXIT), 397);
    /* The two halves of a divergent warp make one arrival, and an empty mask makes none. */
    assert_int_equal(
        barrier_stall("=ffff " SYNC "=ffff0000 " SYNC "=0 " SYNC CHAIN EXIT, SYNC EXIT, SYNC EXIT),
        0);
}

static void a_deadlock_says_which_warp_waits_for_what(void **state)
{
    (void)state;
    struct outcome *outcome =
        try_warps("0 BAR.SYNC 0 0 1 64\n" EXIT, CHAIN "0 BAR.SYNC 0 0 2 0\n" EXIT, EXIT);
    assert_int_equal(outcome->err.status, ST_DEADLOCK);
    assert_contains(outcome->err.text, "block (0,0,0), warp 0, at pc 0x0000 (BAR.SYNC), waits for "
                                       "barrier 1, which 1 of 2 warps have reached");
    assert_contains(outcome->err.text, "warp 1, at pc 0x0640 (BAR.SYNC), waits for barrier 2");
    outcome_free(outcome);
}

static void unclear_barriers_never_cause_a_false_deadlock(void **state)
{
    (void)state;
    static const char *const pairs[][2] = {
        {"0 BAR.SYNC 0 0 64\n0 BAR.SYNC 0 0 1\n", "0 BAR.ARV 0 0 64\n0 BAR.SYNC 0 0 1\n"},
        {"0 BAR.SYNC 0 0 1 64\n", "1 R2 BAR.ARV 0 0 64 0\n"},
        {"0 BAR.SYNC 1 R2 0 1 0\n", "0 BAR.SYNC 1 R2 0 2 0\n"},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        struct trace *trace = trace_of(
            &(struct sass_kernel){.warps = 2, .writer = write_own_code, .context = pairs[i]});
        assert_contains(trace->notes[0], "named barriers are unclear");
        outcome_free(run(trace, "toy"));
        trace_close(trace);
    }
    /* Version 6 gives the registers' values, so each of these waits only for itself. */
    assert_int_equal(barrier_stall(CHAIN "0 BAR.SYNC 1 R2 0 1 0 Val 1 00000020\n",
                                   "1 R3 BAR.SYNC 1 R2 0 0 0 Val 1 00000002 1 00000020\n", EXIT),
                     0);
}

#define STORE "=1 0 STG.E 2 R2 R4 4 2 0x0\n"

static void a_fence_waits_for_earlier_stores(void **state)
{
    (void)state;
    /* The store is acknowledged in cycle 2 + 40 + 1 + 8 + 40; the fence issued in cycle 1. */
    assert_int_equal(measure(&(struct sass_kernel){.code = STORE "0 MEMBAR.SC.GPU 0 0\n" EXIT},
                             "toy", "stall_membar"),
                     91 + 10 - 2);
    assert_int_equal(measure(&(struct sass_kernel){.code = STORE "0 MEMBAR.SC.CTA 0 0\n" EXIT},
                             "toy", "stall_membar"),
                     10 - 1);
    /* With no fence the block leaves at once, but the kernel still waits for the store. */
    assert_int_equal(measure(&(struct sass_kernel){.code = STORE EXIT}, "toy", "cycles"),
                     100 + 91 + 50);
}

static void a_group_wait_lets_the_newest_groups_run_on(void **state)
{
    (void)state;
#define COPY(address) "=1 0 LDGSTS.E 2 R1 R2 4 2 " #address "\n0 LDGDEPBAR 0 0\n"
    static const struct {
        const char *code;
        unsigned stall;
    } cases[] = {
        {COPY(0x0) "0 DEPBAR.LE 0 0 0\n" EXIT, 192 - 3},
        {COPY(0x0) "0 DEPBAR.LE 0 0 1\n" EXIT, 0},
        {COPY(0x0) COPY(0x400) "0 DEPBAR.LE 0 0 1\n" EXIT, 192 - 5},
        {COPY(0x0) COPY(0x400) "0 DEPBAR.LE 0 0 0\n" EXIT, 192 + 30 - 5}, /* t_ras + t_rp later */
        {"=1 0 LDGSTS.E 2 R1 R2 4 2 0x0\n0 DEPBAR.LE 0 0 0\n" EXIT, 0},   /* never committed */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(measure(&(struct sass_kernel){.code = cases[i].code}, "toy hbm.banks=1",
                                 "stall_long_scoreboard"),
                         cases[i].stall);

    for (unsigned commits = 1; commits < 80; commits++) {
        char code[128];
        snprintf(code, sizeof code,
                 "=1 0 LDGSTS.E 2 R1 R2 4 2 0x0\n%u*0 LDGDEPBAR 0 0\n0 DEPBAR.LE 0 0 0\n", commits);
        assert_int_equal(
            measure(&(struct sass_kernel){.code = code}, "toy", "stall_long_scoreboard"),
            190 - commits);
    }

    /* The second of two 16x32x16 shares waits 63 cycles for the first; the wait issues in 65. */
    const struct sass_kernel mma = {
        .code = "1 R8 HGMMA.64x32x16.F32 1 R8 0 0\n1 R8 HGMMA.64x32x16.F32 1 R8 1 0\n"
                "0 WARPGROUP.DEPBAR.LE 0 0 0 0\n" EXIT};
    assert_int_equal(measure(&mma, "toy", "stall_gmma"), 63 + 2 * 64 + 30 - 66);
}

static void atomics_on_one_word_take_turns(void **state)
{
    (void)state;
    const struct sass_kernel same = {.code = "1 R4 ATOMG.E.ADD 1 R2 4 1 0x0 0\n" EXIT};
    const char *warm = "toy run.warmup=1", *slow = "toy run.warmup=1 l2.atomic_interval=10ns";
    assert_int_equal(measure(&same, slow, "cycles") - measure(&same, warm, "cycles"), 32 * 9);
    assert_int_equal(measure(&same, warm, "l1_load_sectors"), 0);
}

/* Accel-Sim's traces cannot express the remaining waits, so these kernels are recorded directly. */
struct scripted {
    unsigned block, warp;
    enum op_kind kind;
    uint32_t value;
};

static struct outcome *try_script(const struct scripted *script, size_t count)
{
    struct error err;
    struct trace_writer writer;
    struct command command;
    int fd = scratch_open(&err);
    assert_ok(trace_writer_start(&writer, fd, "script", &err), err);
    struct recorder *recorder =
        recorder_create(&writer, &(struct launch){{2, 1, 1}, {64, 1, 1}, {1, 1, 1}, 8, 0}, &err);
    struct block_recording *blocks[] = {recorder_begin_block(recorder, 0, &err),
                                        recorder_begin_block(recorder, 1, &err)};
    for (uint32_t i = 0; i < count; i++) {
        struct op op = {.pc = 16 * i, .kind = (uint8_t)script[i].kind, .width = 4, .name = "OP"};
        op.arg[0] = op.kind == OP_SLEEP ? script[i].value : 0;
        op.flags = op.kind == OP_STORE ? OP_SIGNALS : 0;
        if (op.kind != OP_SLEEP)
            op.space = op.kind == OP_STORE || op.kind == OP_POLL ? SPACE_GLOBAL : SPACE_SHARED;
        struct execution execution = {.mask = 1, .value = script[i].value, .addresses = {0x48}};
        assert_ok(recorder_add_op(recorder, &op, &execution.op, &err), err);
        recorder_add(recorder, blocks[script[i].block], script[i].warp, &execution);
    }
    assert_ok(recorder_end_block(recorder, blocks[0], &err) &&
                  recorder_end_block(recorder, blocks[1], &err) &&
                  recorder_finish(recorder, "script", &command, &err) &&
                  trace_writer_add_command(&writer, &command, &err) &&
                  trace_writer_finish(&writer, &err),
              err);
    recorder_destroy(recorder);
    trace_writer_free(&writer);
    struct trace *trace = trace_open(fd, "script", &err);
    struct outcome *outcome = try_run(trace, APART, (struct engine_options){0});
    trace_close(trace);
    return outcome;
}

static void an_mbarrier_phase_needs_its_arrivals_and_its_bytes(void **state)
{
    (void)state;
    const struct scripted script[] = {
        {0, 0, OP_MBARRIER_INIT, 2},    {0, 0, OP_MBARRIER_WAIT, 0},
        {0, 1, OP_MBARRIER_EXPECT, 64}, {0, 1, OP_MBARRIER_ARRIVE, 2},
        {0, 1, OP_SLEEP, 500},          {0, 1, OP_MBARRIER_COMPLETE, 64}};
    struct outcome *outcome = try_script(script, COUNT_OF(script));
    assert_ok(outcome->ok, outcome->err);
    assert_metric(outcome, "stall_long_scoreboard", 502 + 10 - 2); /* it expects bytes */
    outcome_free(outcome);

    outcome = try_script(script, COUNT_OF(script) - 1);
    assert_int_equal(outcome->err.status, ST_DEADLOCK);
    assert_contains(outcome->err.text, "waits for phase 0 of the mbarrier at 0x48");
    outcome_free(outcome);
}

static void a_poll_waits_for_the_nth_write_from_any_sm(void **state)
{
    (void)state;
    const struct scripted script[] = {
        {0, 0, OP_POLL, 2}, {1, 0, OP_STORE, 0}, {1, 0, OP_SLEEP, 500}, {1, 0, OP_STORE, 0}};
    struct outcome *outcome = try_script(script, COUNT_OF(script));
    assert_ok(outcome->ok, outcome->err);
    /* Block 1 starts a cycle late, and its second store issues in its cycle 501. */
    assert_metric(outcome, "stall_long_scoreboard", 502 + 91 + 10 - 1);
    outcome_free(outcome);

    outcome = try_script(script, COUNT_OF(script) - 1);
    assert_int_equal(outcome->err.status, ST_DEADLOCK);
    assert_contains(outcome->err.text, "waits for write 2 to address 0x48");
    outcome_free(outcome);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_barrier_holds_warps_until_the_last_arrives),
        cmocka_unit_test(a_deadlock_says_which_warp_waits_for_what),
        cmocka_unit_test(unclear_barriers_never_cause_a_false_deadlock),
        cmocka_unit_test(a_fence_waits_for_earlier_stores),
        cmocka_unit_test(a_group_wait_lets_the_newest_groups_run_on),
        cmocka_unit_test(atomics_on_one_word_take_turns),
        cmocka_unit_test(an_mbarrier_phase_needs_its_arrivals_and_its_bytes),
        cmocka_unit_test(a_poll_waits_for_the_nth_write_from_any_sm),
    };
    return run_in_scratch_folder(tests);
}
