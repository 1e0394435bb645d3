/* What must hold on any valid config, checked on seeded random ones. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "support/support.h"

#define SAME(a, b)                                                                       \
    expect((a) == (b), "seed %u: %s is %.0f, but %s is %.0f", seed, #a, (double)(a), #b, \
           (double)(b))

static void check_conservation(const struct stats *stats, unsigned seed)
{
    const struct counters *c = &stats->counters;
    uint64_t state_cycles = 0, instructions = 0, threads = 0;
    for (enum warp_state state = 0; state < STATE_COUNT; state++) {
        expect(stats->ops.states[state] <= c->warp_cycles, "seed %u: %s went negative", seed,
               warp_states[state].name);
        state_cycles += stats->ops.states[state];
    }
    for (uint64_t lanes = 0; lanes <= WARP_LANES; lanes++) {
        instructions += c->lanes[lanes];
        threads += c->lanes[lanes] * lanes;
    }
    SAME(state_cycles, c->warp_cycles);
    SAME(instructions, stats->ops.states[STATE_selected]);
    SAME(threads, stats->ops.thread_instructions);

    SAME(stats->ops.global_sectors, c->l1_load_sectors + c->l1_store_sectors +
                                        c->l1_atomic_sectors + c->tma_read_sectors +
                                        c->tma_write_sectors);
    const uint64_t l1_reads =
        c->l1_load_sectors - c->l1_load_hits - c->l1_load_merges + c->l1_prefetcher_sectors;
    SAME(l1_reads + c->tma_read_sectors + c->l2_prefetcher_sectors, c->l2_read_sectors);
    SAME(c->l1_store_sectors + c->l1_atomic_sectors + c->tma_write_sectors,
         c->l2_write_sectors + c->l2_atomic_sectors);
    /* A bulk copy may write or reduce. */
    assert_in_range(c->l2_atomic_sectors, c->l1_atomic_sectors,
                    c->l1_atomic_sectors + c->tma_write_sectors);
    SAME(c->noc_request_bytes, SECTOR_BYTES * (c->l2_write_sectors + c->l2_atomic_sectors));
    SAME(c->l2_read_sectors + c->l2_atomic_sectors, c->l2_hits + c->l2_merges + c->l2_misses);
    SAME((c->l2_misses + c->l2_extra_sectors) * SECTOR_BYTES, c->dram_read_bytes);
    SAME(c->l2_writeback_sectors * SECTOR_BYTES, c->dram_write_bytes);
    /* Of the atomics, only those with a result get data back. */
    assert_in_range(c->noc_reply_bytes / SECTOR_BYTES, l1_reads, l1_reads + c->l1_atomic_sectors);
}

/* Three metrics are clamped at 1, so their limits are checked on the counts behind them. */
static void check_clamped_rates(const struct subject *subject, unsigned seed)
{
    const struct config *config = subject->config;
    const struct counters *c = &subject->stats->counters;
    const double time = (double)subject->stats->time;

    /* A channel may open four rows at the very start, before any rule has spaced them. */
    double spacing = fmax((double)config->hbm_t_rrd, (double)config->hbm_t_faw / 4);
    expect(((double)c->dram_row_misses / config->hbm_channels - 4) * spacing <= time,
           "seed %u: rows open too fast", seed);
    /* Overlapping kernels hide each other's waits, and each has its own busiest slice. */
    if (subject->kernel)
        expect((double)c->l2_busiest_cycles <= time / FS_PER_SECOND * config->l2_clock,
               "seed %u: a slice is busy for longer than its kernel", seed);
    else
        expect(c->hidden_cycles <= c->memory_wait_cycles, "seed %u: more is hidden than was waited",
               seed);
}

static void check_subject(const struct subject *subject, unsigned seed)
{
    check_conservation(subject->stats, seed);
    check_clamped_rates(subject, seed);
    for (const struct metric *metric = metrics; metric < metrics + metric_count; metric++) {
        double value = metric_applies(metric, subject) ? metric_value(metric, subject) : 0;
        expect(value >= 0 && (value <= 1 || strcmp(metric->unit, "fraction") != 0),
               "seed %u: %s is %g", seed, metric->name, value);
    }
}

static void random_configs_finish_and_keep_their_books(void **state)
{
    (void)state;
    const char *more = getenv("GPUSIM_SEEDS");
    const unsigned seeds = more ? (unsigned)strtoul(more, NULL, 10) : 30;
    for (unsigned seed = 0; seed < seeds; seed++) {
        struct trace *trace = mixed_trace(seed, 6);
        write_random_config("random.yaml", seed, trace);
        struct outcome *usual = run(trace, "toy"), *outcome = run(trace, "random.yaml");
        struct subject subject = run_subject(&outcome->result);
        check_subject(&subject, seed);
        for (size_t i = 0; i < outcome->result.kernels.count; i++) {
            subject = kernel_subject(&outcome->result, i);
            check_subject(&subject, seed);
            const struct kernel_stats *kernel = &outcome->result.kernels.items[i].kernel;
            SAME(kernel->stats.ops.states[STATE_selected],
                 trace->commands.items[kernel->command].instructions);
        }
        SAME(outcome->result.kernels.count, 4);
        SAME(metric(outcome, "thread_instructions"), metric(usual, "thread_instructions"));
        SAME(metric(outcome, "global_sectors"), metric(usual, "global_sectors"));
        SAME(metric(outcome, "flops"), metric(usual, "flops"));
        outcome_free(usual);
        outcome_free(outcome);
        trace_close(trace);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_configs_finish_and_keep_their_books),
    };
    return run_in_scratch_folder(tests);
}
