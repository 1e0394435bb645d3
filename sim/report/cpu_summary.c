/* The parts of the terminal summary that are a CPU's own. */
#include "report/summary.h"
#include "stats/lines.h"
#include "stats/verdict.h"

void print_cpu_figures(FILE *out, const struct result *result)
{
    const struct subject run = run_subject(result);
    const struct stats *total = &result->total;
    fprintf(out, "Time             %s, %s cycles; %s to launch\n", time_text(total->time).text,
            count_text((double)total->cycles).text, time_text(total->launch_time).text);
    fprintf(out, "Work             %s uops, %s GFLOP/s\n",
            count_text(metric_named(&run, "uops")).text,
            count_text(metric_named(&run, "gflops")).text);
    fprintf(out,
            "Cores            %.1f of %u busy, at %.2f uops a cycle; %.1f%% of branches missed\n",
            metric_named(&run, "core_utilization") * result->config->cpu_cores,
            result->config->cpu_cores, metric_named(&run, "ipc"), percent(&run, "mispredict_rate"));
    fprintf(out,
            "Bandwidth        DDR %s GB/s of %s; hits %.0f%% in L1, %.0f%% in L2, %.0f%% in L3\n",
            count_text(metric_named(&run, "dram_bandwidth_gbs")).text,
            count_text(result->config->hbm_bandwidth / 1e9).text, percent(&run, "l1_hit_rate"),
            percent(&run, "l2_hit_rate"), percent(&run, "l3_hit_rate"));
}

void print_cpu_bars(FILE *out, const struct result *result, bool unicode)
{
    const struct subject run = run_subject(result);
    const struct op_stats *ops = &result->total.ops;
    struct resource_use uses[RESOURCE_COUNT];
    rank_busy_resources(&run, uses);
    /* The blank line gives way to that of sampling, so that the summary still fits a screen. */
    fprintf(out, "%s%-42s%s\n", result->sampled.is_sampled ? "" : "\n", "Slots of busy cores",
            "Use of DDR, and of busy cores");
    for (enum slot_kind kind = 0; kind < SLOT_COUNT; kind++) {
        print_bar(out, slot_kinds[kind].label, 18,
                  ratio((double)ops->slots[kind], (double)warp_cycles_of(ops)), unicode);
        fputs("    ", out);
        print_bar(out, uses[kind].name, 11, uses[kind].share, unicode);
        fputc('\n', out);
    }
}
