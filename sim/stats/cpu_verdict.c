/* The reasons in a CPU's verdict. */
#include "stats/lines.h"
#include "stats/verdict.h"

enum slot_kind main_slot_kind(const struct op_stats *stats, enum slot_kind first)
{
    enum slot_kind most = first;
    for (enum slot_kind kind = first; kind < SLOT_COUNT; kind++)
        most = stats->slots[kind] > stats->slots[most] ? kind : most;
    return most;
}

static void say_what_is_idle(struct verdict *verdict, const struct subject *subject)
{
    const uint64_t blocks =
        divide_up(subject->stats->counters.blocks, max_u64(subject->stats->kernels, 1));
    const double busy = metric_named(subject, "core_utilization");
    if (grid_is_small(blocks, subject->config->cpu_cores))
        verdict_say(verdict, " The grid has work for only %u of %u cores.", (unsigned)blocks,
                    subject->config->cpu_cores);
    else if (busy < 0.7)
        verdict_say(verdict, " Cores are idle for %.0f%% of the time.", 100 * (1 - busy));
}

static void mention_waste(struct verdict *verdict, const struct subject *subject)
{
    const struct stats *stats = subject->stats;
    const double uops = (double)stats->ops.slots[SLOT_retiring];
    const double spills = ratio((double)stats->cpu.spill_uops, uops);
    const double gathers = ratio((double)stats->cpu.gather_uops,
                                 (double)(stats->cpu.load_uops + stats->cpu.store_uops));
    if (metric_named(subject, "bad_speculation") > 0.15)
        verdict_say(verdict, " %.0f%% of the branches are mispredicted.",
                    100 * metric_named(subject, "mispredict_rate"));
    else if (spills > 0.2)
        verdict_say(verdict, " Spilled registers make %.0f%% of the uops.", 100 * spills);
    else if (gathers > 0.3 && verdict->bound != BOUND_COMPUTE)
        verdict_say(verdict, " %.0f%% of the accesses are lanes of gathers and scatters.",
                    100 * gathers);
}

void cpu_explain(struct verdict *verdict, const struct subject *subject,
                 const struct resource_use *busiest)
{
    const struct stats *stats = subject->stats;
    if (verdict->bound == BOUND_LATENCY)
        verdict_say(verdict, "no unit is near its peak, and ");
    else if (verdict->bound == BOUND_LAUNCH)
        verdict_say(verdict, "there is so little work that %s takes %.0f%% of the time, and ",
                    stats->counters.blocks > max_u64(stats->kernels, 1)
                        ? "waking and joining the threads"
                        : "the call",
                    100 * ratio((double)stats->launch_time, (double)stats->time));
    else
        verdict_say(verdict, "%s use is %.0f%% of peak%s; ", busiest->name, 100 * busiest->share,
                    busiest->of_busy_sms ? " on busy cores" : "");
    const enum slot_kind kind = main_slot_kind(&stats->ops, SLOT_bad_speculation);
    verdict_say(verdict, "cores spend %.0f%% of their slots %s.",
                100 * ratio((double)stats->ops.slots[kind], (double)warp_cycles_of(&stats->ops)),
                slot_kinds[kind].help);
    if (verdict->bound == BOUND_LAUNCH)
        return;
    say_what_is_idle(verdict, subject);
    mention_waste(verdict, subject);
    const struct config *config = subject->config;
    if (metric_named(subject, "power_w") > 1.05 * config->power_limit)
        verdict_say(verdict, " It draws %.0f W, so power.limit (%.0f W) is not met.",
                    metric_named(subject, "power_w"), config->power_limit);
}
