#include "cpu/sampler.h"

#include <math.h>

#include "kernel/loops.h"

/* Effort is counted in uops, and never timed. An exact run of this much takes a few seconds. */
#define EXACT_EFFORT 6e7
#define SAMPLE_EFFORT 2.5e7
#define TOLERANCE 0.015
#define LEAST_ERROR 0.03

enum { FEWEST_INSTRUCTIONS = 200000, MOST_OPS = 16384, PERIODS = 256, NARROWING = 8 };
enum { TOTAL_CYCLES = FIRST_OWN_TOTAL, FIRST_COUNT };
enum { MISS_CYCLES = 400 };

#define TOTAL_OF(count) (FIRST_COUNT + offsetof(struct cpu_tally, count) / sizeof(uint64_t))

/* Walks blocks that are spread evenly over the grid, as many as a little reading allows. */
static bool weigh_kernel(struct cpu_sampler *sampler, struct cpu_team *team)
{
    enum { MOST_BLOCKS = 256, MOST_READ = 4000000 };
    const struct kernel *kernel = team->kernel;
    const double blocks = (double)kernel->block_count;
    double sum = 0, squares = 0, walked = 0;
    for (uint64_t i = 0, read = 0;
         i < min_u64(MOST_BLOCKS, kernel->block_count) && read < MOST_READ; i++) {
        /* A prime above any count of blocks visits each once. The golden ratio spreads them. */
        const uint64_t index = kernel->block_count <= MOST_BLOCKS
                                   ? i * UINT64_C(2654435761) % kernel->block_count
                                   : hash_below((i + 1) * HASH_STEP, (uint32_t)kernel->block_count);
        struct passed passed = {0};
        if (!walk_block(kernel, kernel->blocks, index, &passed, &read, team->err))
            return false;
        const double work = (double)work_of(passed.ops, passed.products);
        sum += work;
        squares += work * work;
        walked++;
    }
    const double variance = fmax(squares * walked / fmax(sum * sum, 1) - 1, 0);
    sampler->work = sum / walked * blocks;
    sampler->work_error = sqrt(variance / walked * (1 - walked / blocks));
    return true;
}

static double sample_effort(const struct cpu_sampler *sampler)
{
    return SAMPLE_EFFORT * sampler->allowance;
}

bool cpu_sampler_plan(struct cpu_sampler *sampler, struct cpu_team *team, enum sampling mode,
                      uint64_t instructions, double share, bool may_narrow)
{
    const struct kernel *kernel = team->kernel;
    const uint64_t tasks = divide_up(kernel->block_count, volume(kernel->launch.cluster));
    const unsigned cores = (unsigned)min_u64(tasks, team->config->cpu_cores);
    *sampler = (struct cpu_sampler){.is_forced = mode == SAMPLE_ALWAYS,
                                    .tasks = tasks,
                                    .cores = cores,
                                    .simulated_cores = cores,
                                    .allowance = fmax(share, 0.125)};
    if (mode == SAMPLE_NEVER || team->code.polls || kernel->op_count > MOST_OPS || !tasks ||
        (instructions < FEWEST_INSTRUCTIONS && !sampler->is_forced))
        return true;
    if (!weigh_kernel(sampler, team))
        return false;
    sampler->is_on = true;
    /* An op takes some effort at least, so this much work could not be exact. */
    const double least = (sampler->is_forced ? SAMPLE_EFFORT : EXACT_EFFORT) * sampler->allowance;
    if (may_narrow && cores >= 2 * NARROWING && sampler->work > least / 2 &&
        sampler->work / (double)tasks * cores > sample_effort(sampler) / 32)
        sampler->simulated_cores = cores / NARROWING;

    sampler->width =
        FIRST_COUNT +
        (sizeof *team->tally + kernel->op_count * sizeof(struct op_stats)) / sizeof(uint64_t);
    sampler->totals = calloc(sampler->width, sizeof *sampler->totals);
    const double period = fmax(fmin(sampler->work, sample_effort(sampler)) / PERIODS, 64);
    return (sampler->totals &&
            steady_start(&sampler->steady, period, sampler->width, 0, sampler->totals, 0)) ||
           fail_memory(team->err);
}

void cpu_sampler_free(struct cpu_sampler *sampler)
{
    free(sampler->totals);
    steady_free(&sampler->steady);
}

static double effort_of(const struct cpu_team *team, struct reading reading)
{
    const struct cpu_counters *count = &team->tally->cpu;
    return (double)(reading.uops + 4 * count->l2_accesses + 8 * count->l3_accesses);
}

/*
 * Until the caches have filled, a stream runs too fast, as it writes nothing back, and data that
 * will be reused is still being fetched. Gives the share of the latest slots that this may affect.
 */
static double coldness(const struct cpu_sampler *sampler, const struct cpu_team *team,
                       const struct mark *from, const struct mark *to)
{
    const struct config *config = team->config;
    const double groups =
        ceil((double)config->l3_groups * sampler->simulated_cores / config->cpu_cores);
    const double room = (double)config->l3_size * groups / config->l3_groups +
                        (double)config->l2_size * sampler->simulated_cores;
    if (to->totals[TOTAL_OF(counters.dram_read_bytes)] > room)
        return 0;
    const struct steady_span span = {.first = from, .last = to};
    double waiting = 0;
    for (size_t at = TOTAL_OF(ops[0].slots[SLOT_memory]); at < sampler->width;
         at += sizeof(struct op_stats) / sizeof(uint64_t))
        waiting += span_total(&span, at);
    /* No line keeps a core waiting for much more than this. */
    const double most =
        span_total(&span, TOTAL_OF(counters.dram_read_bytes)) / CPU_LINE * MISS_CYCLES;
    return fmin(waiting / config->cpu_width, most) /
           fmax(span_total(&span, TOTAL_OF(cpu.core_cycles)), 1);
}

static double memory_use(const struct cpu_team *team, double time)
{
    const struct counters *count = &team->tally->counters;
    return (double)(count->dram_read_bytes + count->dram_write_bytes) * FS_PER_SECOND /
           (fmax(time, 1) * team->config->hbm_bandwidth);
}

bool cpu_sampler_read(struct cpu_sampler *sampler, struct cpu_team *team, struct reading reading)
{
    const uint64_t *counts = (const uint64_t *)team->tally;
    sampler->totals[TOTAL_TIME] = (double)reading.time;
    sampler->totals[TOTAL_WORK] = (double)team->work;
    sampler->totals[TOTAL_CYCLES] = (double)reading.cycles;
    for (size_t i = FIRST_COUNT; i < sampler->width; i++)
        sampler->totals[i] = (double)counts[i - FIRST_COUNT];
    const double effort = effort_of(team, reading), done = (double)team->work / sampler->work;
    struct mark *mark = steady_add(&sampler->steady, (double)team->work, sampler->totals, effort);
    if (!mark)
        return false;

    const bool is_narrow = sampler->simulated_cores < sampler->cores;
    const double spent = effort / sample_effort(sampler);
    sampler->needs_all_cores =
        is_narrow && (spent > 0.25 || done > 0.1) &&
        memory_use(team, (double)reading.time * sampler->simulated_cores / sampler->cores) > 0.5;
    if (sampler->needs_all_cores)
        return true;
    /* The more that a cold start could mislead, the more effort it is worth to get past it. */
    const double cold = coldness(sampler, team, mark - 1, mark);
    mark->is_warm =
        cold < 0.03 || spent > 2.5 * cold || mark[-1].is_warm || (is_narrow && done > 0.25);
    sampler->span = steady_span(&sampler->steady);
    if (sampler->span.last - sampler->span.first < 2 - (spent > 3))
        return false;
    if (is_narrow && done > 0.5)
        return true;
    if (!is_narrow &&
        (done > 0.7 || (!sampler->is_forced && effort / done < EXACT_EFFORT * sampler->allowance)))
        return false;
    /* The rate means little until each core has been through a few blocks, if it ever can be. */
    const double tasks_each = done * (double)sampler->tasks / sampler->simulated_cores;
    const bool has_seen_all = tasks_each > 3 || spent > 1 || (sampler->is_forced && done > 0.3);
    const double tolerance = TOLERANCE * (1 + fmax(spent, sampler->is_forced ? 4 * done : 0));
    const bool is_long = sampler->span.work > (double)team->work / (spent > 1 ? 8 : 3);
    return (has_seen_all && is_long && sampler->span.spread < tolerance) || spent > 3;
}

/* The last blocks leave some cores idle. That costs little if memory sets the pace anyway. */
static double tail_of(const struct cpu_sampler *sampler, const struct cpu_team *team, double time)
{
    static const double saturated = 0.75;
    const double busy = memory_use(team, time) / saturated;
    const double uneven = (double)round_up(sampler->tasks, sampler->cores) / (double)sampler->tasks;
    return (uneven - 1) * fmax(1 - busy, 0);
}

struct skipped cpu_sampler_finish(struct cpu_sampler *sampler, struct cpu_team *team,
                                  struct reading *reading)
{
    const struct steady_span *span = &sampler->span;
    const double rest = fmax(sampler->work - (double)team->work, 0) / span->work;
    uint64_t *counts = (uint64_t *)team->tally;
    struct skipped skipped = {0};
    for (uint32_t i = 0; i < team->kernel->op_count; i++)
        skipped.instructions -= (double)team->tally->ops[i].states[STATE_selected];
    for (size_t i = FIRST_COUNT; i < sampler->width; i++)
        counts[i - FIRST_COUNT] += (uint64_t)llround(fmax(span_total(span, i), 0) * rest);
    uint64_t slots = 0;
    for (uint32_t i = 0; i < team->kernel->op_count; i++) {
        skipped.instructions += (double)team->tally->ops[i].states[STATE_selected];
        for (enum slot_kind kind = 0; kind < SLOT_COUNT; kind++)
            slots += team->tally->ops[i].slots[kind];
    }
    team->tally->cpu.core_cycles = divide_up(slots, team->config->cpu_width);
    team->tally->counters.blocks = team->kernel->block_count;

    const double share = (double)sampler->simulated_cores / sampler->cores;
    const double time = ((double)reading->time + span->time * rest) * share;
    const double cycles = ((double)reading->cycles + span_total(span, TOTAL_CYCLES) * rest) * share;
    const double tail = tail_of(sampler, team, time);
    skipped.time = time * (1 + tail) - (double)reading->time * share;
    skipped.doubt = skipped.time * (fmin(fmax(span->spread, LEAST_ERROR / sqrt(sqrt(share))), 1) +
                                    sampler->work_error + tail / 4 +
                                    coldness(sampler, team, span->first, span->last) / 3);
    reading->time = (sim_time)fmin(time * (1 + tail), (double)NEVER);
    reading->cycles = (uint64_t)fmin(cycles * (1 + tail), (double)NEVER);
    return skipped;
}
