/* The terminal summary. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "report/report.h"
#include "report/wrap.h"
#include "stats/verdict.h"

enum { BAR_WIDTH = 12, BAR_ROWS = 5, TOP_ROWS = 3 };

static struct quantity_text time_text(sim_time time)
{
    return quantity_rounded((double)time / FS_PER_SECOND, DIM_SECONDS);
}

static double percent(const struct subject *subject, const char *metric)
{
    return 100 * metric_named(subject, metric);
}

static void print_title(FILE *out, const struct result *result, struct stored_as stored)
{
    /* The end of a path says the most. */
    enum { LONGEST_INPUT = 30 };
    const char *input = result->input;
    bool cut = strlen(input) > LONGEST_INPUT;
    input += cut ? strlen(input) - (LONGEST_INPUT - 3) : 0;
    while ((*input & 0xc0) == 0x80)
        input++;
    fprintf(out, "%s%s on %.20s", cut ? "..." : "", input, result->config->name);
    if (stored.run_id) {
        const char *slash = strrchr(stored.path, '/');
        fprintf(out, " (run %lld in %.20s)", (long long)stored.run_id,
                slash ? slash + 1 : stored.path);
    }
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

static void print_check(FILE *out, const struct check_result *check)
{
    if (check->status == CHECK_SKIPPED) {
        if (*check->detail)
            fprintf(out, "Check            skipped: %s\n", check->detail);
        return;
    }
    fprintf(out, "Check            %s: error %.2g, tolerance %.2g",
            check->status == CHECK_PASS ? "pass" : "FAIL", check->max_error, check->tolerance);
    if (check->checked < check->elements)
        fprintf(out, "; sampled tiles, %.2g%%\n",
                100 * ratio((double)check->checked, (double)check->elements));
    else
        fputs(", against the CPU\n", out);
}

static void print_bar(FILE *out, const char *label, int label_width, double share, bool unicode)
{
    fprintf(out, "  %-*s ", label_width, label);
    for (long i = 0; i < BAR_WIDTH; i++) {
        bool filled = i < lround(share * BAR_WIDTH);
        fputs(unicode ? (filled ? "\u2588" : "\u00b7") : (filled ? "#" : "."), out);
    }
    fprintf(out, " %3.0f%%", 100 * share);
}

static void print_bars(FILE *out, const struct result *result, bool unicode)
{
    const struct subject run = run_subject(result);
    enum warp_state states[STATE_COUNT];
    struct resource_use uses[RESOURCE_COUNT];
    rank_states(run.stats, states);
    rank_resources(&run, uses);
    fprintf(out, "\n%-42s%s\n", "Stalls, as a share of warp time",
            "Use against peak, after launch");
    for (unsigned i = 0; i < BAR_ROWS; i++) {
        print_bar(out, warp_states[states[i]].name, 18,
                  ratio((double)run.stats->ops.states[states[i]],
                        (double)run.stats->counters.warp_cycles),
                  unicode);
        fputs("    ", out);
        print_bar(out, uses[i].name, 11, uses[i].share, unicode);
        fputc('\n', out);
    }
}

/* Something that takes time: an instruction, or all the launches of one kernel. */
struct heavy {
    uint64_t weight, count;
    size_t index;
};

static void offer(struct heavy top[TOP_ROWS], struct heavy heavy)
{
    for (unsigned i = 0; i < TOP_ROWS; i++) {
        if (heavy.weight > top[i].weight) {
            struct heavy lighter = top[i];
            top[i] = heavy;
            heavy = lighter;
        }
    }
}

static bool print_instructions(FILE *out, const struct result *result, struct error *err)
{
    const struct kernel_result *kernel = result->kernels.items;
    struct heavy top[TOP_ROWS] = {{0}};
    struct instruction_stats row;
    for (uint32_t i = 0; i < kernel->op_count; i++) {
        if (!result_instruction(result, kernel, i, &row, err))
            return false;
        struct heavy heavy = {.index = i};
        for (enum warp_state state = 0; state < STATE_COUNT; state++)
            heavy.weight += row.stats.states[state];
        offer(top, heavy);
    }
    fprintf(out, "\nWhere %s waits\n", kernel_short_name(kernel->kernel.name).text);
    for (const struct heavy *heavy = top; heavy < top + TOP_ROWS && heavy->weight; heavy++) {
        if (!result_instruction(result, kernel, (uint32_t)heavy->index, &row, err))
            return false;
        enum warp_state states[STATE_COUNT];
        rank_states(&(struct stats){.ops = row.stats}, states);
        fprintf(out, "  %04x  %-42.42s %3.0f%%  %s\n", row.op.pc, op_text(&row.op).text,
                100 * ratio((double)heavy->weight, (double)result->total.counters.warp_cycles),
                warp_states[states[0]].name);
    }
    return true;
}

static int by_name_then_time(const void *left, const void *right, void *context)
{
    const struct kernel_result *kernels = context;
    size_t i = *(const size_t *)left, j = *(const size_t *)right;
    const struct kernel_stats *a = &kernels[i].kernel, *b = &kernels[j].kernel;
    int order = strcmp(a->name, b->name);
    if (!order && a->stats.time != b->stats.time)
        order = a->stats.time > b->stats.time ? -1 : 1;
    return order ? order : (i > j) - (i < j);
}

#define KERNEL_ROW "%-25.25s %8s %9s %5s  %-7s  %s\n"

/* Launches of one kernel are added up, and judged by the longest of them. */
static bool print_kernels(FILE *out, const struct result *result, struct error *err)
{
    struct kernel_result *kernels = result->kernels.items;
    const size_t count = result->kernels.count;
    size_t *order = malloc(count * sizeof *order);
    if (!order)
        return fail_memory(err);
    sim_time total = 0; /* more than the run's time, if kernels overlap */
    for (size_t i = 0; i < count; i++) {
        order[i] = i;
        total += kernels[i].kernel.stats.time;
    }
    qsort_r(order, count, sizeof *order, by_name_then_time, kernels);
    struct heavy top[TOP_ROWS] = {{0}};
    for (size_t i = 0; i < count;) {
        struct heavy heavy = {.index = order[i]};
        const char *name = kernels[heavy.index].kernel.name;
        for (; i < count && strcmp(kernels[order[i]].kernel.name, name) == 0; i++, heavy.count++)
            heavy.weight += kernels[order[i]].kernel.stats.time;
        offer(top, heavy);
    }
    free(order);

    char cells[3][80];
    snprintf(cells[0], sizeof *cells, "Heaviest of %s kernels", count_text((double)count).text);
    fprintf(out, "\n" KERNEL_ROW, cells[0], "launches", "time", "share", "bound",
            "occupancy, limit");
    for (const struct heavy *heavy = top; heavy < top + TOP_ROWS && heavy->weight; heavy++) {
        struct subject subject = kernel_subject(result, heavy->index);
        snprintf(cells[0], sizeof *cells, "  %s", kernel_short_name(subject.kernel->name).text);
        snprintf(cells[1], sizeof *cells, "%.0f%%",
                 100 * ratio((double)heavy->weight, (double)total));
        snprintf(cells[2], sizeof *cells, "%3.0f%% %s", percent(&subject, "occupancy"),
                 occupancy_cause(&subject));
        fprintf(out, KERNEL_ROW, cells[0], count_text((double)heavy->count).text,
                time_text(heavy->weight).text, cells[1],
                bound_names[kernel_verdict(result, heavy->index).bound], cells[2]);
    }
    return true;
}

bool report_summary(FILE *out, const struct result *result, struct stored_as stored, bool unicode,
                    struct error *err)
{
    print_title(out, result, stored);
    print_wrapped(out, run_verdict(result).text, 0);
    fputc('\n', out);
    print_figures(out, result);
    print_check(out, &result->check);
    if (!result->total.counters.warp_cycles)
        return true;
    print_bars(out, result, unicode);
    return result->kernels.count == 1 ? print_instructions(out, result, err)
                                      : print_kernels(out, result, err);
}
