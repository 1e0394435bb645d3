/* The terminal summary. */
#include <math.h>
#include <string.h>

#include "base/file.h"
#include "report/heaviest.h"
#include "report/report.h"
#include "report/summary.h"
#include "report/wrap.h"
#include "stats/lines.h"
#include "stats/verdict.h"
#include "workload/workload.h"

enum { BAR_WIDTH = 12, BAR_AND_TABLE_ROWS = 8 };

struct quantity_text time_text(sim_time time)
{
    return quantity_rounded((double)time / FS_PER_SECOND, DIM_SECONDS);
}

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* The start of a workload says the most, and the end of a path. */
static void print_input(FILE *out, const char *input)
{
    enum { LONGEST = 30, KEPT = LONGEST - 3 };
    if (strlen(input) <= LONGEST) {
        fputs(input, out);
    } else if (workload_named(input)) {
        int length = KEPT;
        while (continues_character(input[length]))
            length--;
        fprintf(out, "%.*s...", length, input);
    } else {
        input += strlen(input) - KEPT;
        while (continues_character(*input))
            input++;
        fprintf(out, "...%s", input);
    }
}

static void print_title(FILE *out, const struct result *result, struct stored_as stored)
{
    print_input(out, result->input);
    fprintf(out, " on %.20s", result->config->name);
    if (stored.run_id)
        fprintf(out, " (run %lld in %.20s)", (long long)stored.run_id, path_tail(stored.path));
    fputc('\n', out);
}

static void print_figures(FILE *out, const struct result *result)
{
    const struct subject run = run_subject(result);
    const struct stats *total = &result->total;
    fprintf(out, "Time             %s, %s cycles; %s to launch", time_text(total->time).text,
            count_text((double)total->cycles).text, time_text(total->launch_time).text);
    if (total->copy_time)
        fprintf(out, "; copies add %s", time_text(total->copy_time).text);
    fprintf(out, "\nWork             %s warp instructions, %s GFLOP/s\n",
            count_text(metric_named(&run, "warp_instructions")).text,
            count_text(metric_named(&run, "gflops")).text);
    fprintf(out, "Occupancy        %.0f%%", percent(&run, "occupancy"));
    if (result->kernels.count == 1) {
        const struct subject only = kernel_subject(result, 0);
        fprintf(out, " achieved; %s would allow %.0f%%",
                occupancy_limit_nouns[only.kernel->occupancy.limit],
                percent(&only, "theoretical_occupancy"));
    }
    fprintf(out, "\nSIMT efficiency  %.0f%% of lanes active\n", percent(&run, "simt_efficiency"));
    if (total->counters.memory_wait_cycles)
        fprintf(out, "Latency hidden   %.0f%% of the time spent waiting for memory\n",
                percent(&run, "latency_hidden"));
    else
        fputs("Latency hidden   no warp waited for memory\n", out);
    fprintf(out, "Bandwidth        HBM %s GB/s of %s; hit rates %.0f%% in L1, %.0f%% in L2\n",
            count_text(metric_named(&run, "dram_bandwidth_gbs")).text,
            count_text(result->config->hbm_bandwidth / 1e9).text, percent(&run, "l1_hit_rate"),
            percent(&run, "l2_hit_rate"));
}

/* Returns how many lines it took. */
static unsigned print_power(FILE *out, const struct result *result)
{
    const char *labels[COMPONENT_COUNT] = {
#define COMPONENT(name, label, help) label,
#include "stats/components.def"
#undef COMPONENT
    };
    const bool is_cpu = config_is_cpu(result->config);
    labels[COMPONENT_hbm] = is_cpu ? "DDR" : labels[COMPONENT_hbm];
    labels[COMPONENT_l2] = is_cpu ? "L2/L3" : labels[COMPONENT_l2];
    const struct subject run = run_subject(result);
    const double *energy = result->total.energy, joules = metric_named(&run, "energy_j");
    enum component first = 0, second = 1;
    for (enum component component = 1; component < COMPONENT_COUNT; component++) {
        if (energy[component] > energy[first]) {
            second = first;
            first = component;
        } else if (energy[component] > energy[second]) {
            second = component;
        }
    }
    fprintf(out, "Power            %s W (%.0f%% %s, %.0f%% %s), %s, %s GFLOP/s/W\n",
            count_text(metric_named(&run, "power_w")).text, 100 * ratio(energy[first], joules),
            labels[first], 100 * ratio(energy[second], joules), labels[second],
            quantity_rounded(joules, DIM_JOULES).text,
            count_text(metric_named(&run, "gflops_per_watt")).text);

    const double mhz = metric_named(&run, "sm_clock_mhz"), most = result->config->sm_clock / 1e6;
    if (!result->total.time || mhz > 0.99 * most)
        return 1;
    fprintf(out, "%-16s %s MHz on average, down from %s to fit %s\n", is_cpu ? "Clock" : "SM clock",
            count_text(mhz).text, count_text(most).text,
            result->config->settings[PARAM_power_limit].text);
    return 2;
}

void print_sampled(FILE *out, const struct sampled *sampled)
{
    if (sampled->is_sampled)
        fprintf(out, "Sampled          %.2g%% simulated; time within about %.1f%% of --exact\n",
                fmin(100 * sampled->share, 99), 100 * sampled->error);
}

void print_check(FILE *out, const struct check_result *check)
{
    if (check->status == CHECK_SKIPPED) {
        if (*check->detail)
            fprintf(out, "Check            skipped: %s\n", check->detail);
        return;
    }
    fprintf(out, "Check            %s: error %.2g, tolerance %.2g",
            check->status == CHECK_PASS ? "pass" : "FAIL", check->max_error, check->tolerance);
    if (check->inputs_skipped)
        fprintf(out, "; %u slow input%s unchecked\n", check->inputs_skipped,
                check->inputs_skipped > 1 ? "s" : "");
    else if (check->checked < check->elements)
        fprintf(out, "; sampled tiles, %.2g%%\n",
                100 * ratio((double)check->checked, (double)check->elements));
    else
        fputs(", against the reference\n", out);
}

void print_bar(FILE *out, const char *label, int label_width, double share, bool unicode)
{
    fprintf(out, "  %-*s ", label_width, label);
    for (long i = 0; i < BAR_WIDTH; i++) {
        bool filled = i < lround(share * BAR_WIDTH);
        fputs(unicode ? (filled ? "\u2588" : "\u00b7") : (filled ? "#" : "."), out);
    }
    fprintf(out, " %3.0f%%", 100 * share);
}

static void print_bars(FILE *out, const struct result *result, unsigned lines_taken, bool unicode)
{
    const struct subject run = run_subject(result);
    enum warp_state states[STATE_COUNT];
    struct resource_use uses[RESOURCE_COUNT];
    rank_states(run.stats, states);
    rank_resources(&run, uses);
    fprintf(out, "\n%-42s%s\n", "Stalls, as a share of warp time",
            "Use against peak, after launch");
    const unsigned rows =
        BAR_AND_TABLE_ROWS - lines_taken - (result->kernels.count > 1 ? KERNEL_ROWS : PLACE_ROWS);
    for (unsigned i = 0; i < rows; i++) {
        print_bar(out, warp_states[states[i]].name, 18,
                  ratio((double)run.stats->ops.states[states[i]],
                        (double)run.stats->counters.warp_cycles),
                  unicode);
        fputs("    ", out);
        print_bar(out, uses[i].name, 11, uses[i].share, unicode);
        fputc('\n', out);
    }
}

bool report_summary(FILE *out, const struct result *result, struct stored_as stored, bool unicode,
                    struct error *err)
{
    print_title(out, result, stored);
    print_wrapped(out, run_verdict(result).text, 0);
    if (*result->note) /* it takes the blank line, so that the summary still fits a screen */
        fprintf(out, "Note: %s.", result->note);
    fputc('\n', out);
    if (result->llm.tokens > 0) {
        print_llm(out, result, unicode);
        return true;
    }
    if (result->cluster.gpus) {
        print_cluster(out, result, unicode);
        return true;
    }
    const bool is_cpu = config_is_cpu(result->config);
    (is_cpu ? print_cpu_figures : print_figures)(out, result);
    const unsigned power_lines = print_power(out, result);
    print_sampled(out, &result->sampled);
    print_check(out, &result->check);
    if (!warp_cycles_of(&result->total.ops))
        return true;
    if (is_cpu)
        print_cpu_bars(out, result, unicode);
    else
        print_bars(out, result, power_lines + result->sampled.is_sampled, unicode);
    return print_heaviest(out, result, err);
}
