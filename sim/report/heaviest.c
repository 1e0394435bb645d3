#include "report/heaviest.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "report/summary.h"
#include "stats/lines.h"
#include "stats/verdict.h"

/* Something that takes time: an instruction, a line, or all the launches of one kernel. */
struct heavy {
    uint64_t weight, count;
    size_t index;
};

static void offer(struct heavy *top, unsigned rows, struct heavy heavy)
{
    for (unsigned i = 0; i < rows; i++) {
        if (heavy.weight > top[i].weight) {
            struct heavy lighter = top[i];
            top[i] = heavy;
            heavy = lighter;
        }
    }
}

static double percent_of(uint64_t part, uint64_t whole)
{
    return 100 * ratio((double)part, (double)whole);
}

static const char *main_state(const struct op_stats *stats)
{
    const enum slot_kind kind = main_slot_kind(stats, SLOT_retiring);
    if (stats->slots[kind])
        return slot_kinds[kind].label;
    enum warp_state states[STATE_COUNT];
    rank_states(&(struct stats){.ops = *stats}, states);
    return warp_states[states[0]].name;
}

static bool print_instructions(FILE *out, const struct result *result, struct error *err)
{
    const struct kernel_result *kernel = result->kernels.items;
    struct heavy top[PLACE_ROWS] = {{0}};
    struct instruction_stats row;
    for (uint32_t i = 0; i < kernel->op_count; i++) {
        if (!result_instruction(result, kernel, i, &row, err))
            return false;
        offer(top, PLACE_ROWS, (struct heavy){.weight = warp_cycles_of(&row.stats), .index = i});
    }
    fprintf(out, "\nWhere %s waits\n", kernel_short_name(kernel->kernel.name).text);
    for (const struct heavy *heavy = top; heavy < top + PLACE_ROWS && heavy->weight; heavy++) {
        if (!result_instruction(result, kernel, (uint32_t)heavy->index, &row, err))
            return false;
        fprintf(out, "  %04x  %-42.42s %3.0f%%  %s\n", row.op.pc, op_text(&row.op).text,
                percent_of(heavy->weight, warp_cycles_of(&result->total.ops)),
                main_state(&row.stats));
    }
    return true;
}

/* The line's own text if the source is at hand, or else its heaviest instruction. In ASCII. */
static void describe_line(const char *source, const struct line_stats *line, char *text,
                          size_t size)
{
    for (uint32_t number = 1; source && number < line->line; number++)
        source = strchr(source, '\n') ? strchr(source, '\n') + 1 : NULL;
    source = source && line->line ? source + strspn(source, " \t") : "";
    snprintf(text, size, "%.*s", (int)strcspn(source, "\r\n"), source);
    if (!*text)
        snprintf(text, size, "%.*s", (int)size - 1, op_text(&line->heaviest).text);
    for (; *text; text++)
        if (*text < ' ' || *text > '~')
            *text = '?';
}

#define LINE_ROW "%-40.40s %4s  %-18s %5s %7s\n"

static void print_line(FILE *out, const struct result *result, const struct line_stats *line)
{
    const struct op_stats *stats = &line->stats;
    char text[40], cells[4][64];
    describe_line(result->kernels.items->source_text, line, text, sizeof text);
    snprintf(cells[0], sizeof *cells, "%5u  %s", line->line, text);
    snprintf(cells[1], sizeof *cells, "%.0f%%",
             percent_of(warp_cycles_of(stats), warp_cycles_of(&result->total.ops)));
    snprintf(cells[2], sizeof *cells, "%.0f%%",
             percent_of(stats->thread_instructions, WARP_LANES * stats->states[STATE_selected]));
    snprintf(cells[3], sizeof *cells, "%.0f%%",
             percent_of(stats->global_wasted_sectors, stats->global_sectors));
    fprintf(out, LINE_ROW, cells[0], cells[1], main_state(stats), cells[2],
            stats->global_sectors ? cells[3] : "-");
}

static bool print_lines(FILE *out, const struct result *result, struct error *err)
{
    const struct kernel_result *kernel = result->kernels.items;
    struct heavy top[PLACE_ROWS] = {{0}}, wasteful = {0};
    line_list lines;
    const bool ok = result_lines(result, kernel, &lines, err);
    for (size_t i = 0; ok && i < lines.count; i++) {
        const struct op_stats *stats = &lines.items[i].stats;
        offer(top, PLACE_ROWS, (struct heavy){.weight = warp_cycles_of(stats), .index = i});
        offer(&wasteful, 1, (struct heavy){.weight = stats->global_wasted_sectors, .index = i});
    }
    /* A wasteful access makes other lines wait, so it might not be among the heaviest itself. */
    bool shown = wasteful.weight * 4 <= result->total.ops.global_sectors;
    for (unsigned i = 0; i < PLACE_ROWS; i++)
        shown |= top[i].index == wasteful.index;
    top[PLACE_ROWS - 1] = shown ? top[PLACE_ROWS - 1] : wasteful;

    char heading[64];
    snprintf(heading, sizeof heading, "Lines of %.31s",
             *kernel->source_name ? kernel->source_name
                                  : kernel_short_name(kernel->kernel.name).text);
    text_clean(heading, false);
    fprintf(out, "\n" LINE_ROW, heading, "time", "mostly", "lanes", "wasted");
    for (unsigned i = 0; lines.count && i < PLACE_ROWS && top[i].weight; i++)
        print_line(out, result, &lines.items[top[i].index]);
    free(lines.items);
    return ok;
}

/* Launches count as one kernel's if they have its name and ask the same of an SM. */
static int by_kernel(const struct kernel_stats *a, const struct kernel_stats *b)
{
    const uint64_t left = volume(a->launch.block) << 32 | a->launch.shared_bytes;
    const uint64_t right = volume(b->launch.block) << 32 | b->launch.shared_bytes;
    const int order = strcmp(a->name, b->name);
    return order ? order : (left > right) - (left < right);
}

static int by_kernel_then_time(const void *left, const void *right, void *context)
{
    const struct kernel_result *kernels = context;
    size_t i = *(const size_t *)left, j = *(const size_t *)right;
    const struct kernel_stats *a = &kernels[i].kernel, *b = &kernels[j].kernel;
    int order = by_kernel(a, b);
    if (!order && a->stats.time != b->stats.time)
        order = a->stats.time > b->stats.time ? -1 : 1;
    return order ? order : (i > j) - (i < j);
}

static int by_index(const void *left, const void *right)
{
    const struct heavy *a = left, *b = right;
    return (a->index > b->index) - (a->index < b->index);
}

#define KERNEL_ROW "%-26.26s %4s %8s %5s %4s %-7s  %s\n"

static void print_kernel(FILE *out, const struct result *result, const struct heavy *heavy)
{
    const struct subject subject = kernel_subject(result, heavy->index);
    char cells[4][80];
    snprintf(cells[0], sizeof *cells, "  %s", kernel_short_name(subject.kernel->name).text);
    snprintf(cells[1], sizeof *cells, "%.0f%%", 100 * metric_named(&subject, "simt_efficiency"));
    snprintf(cells[2], sizeof *cells, "%.0f%%", 100 * metric_named(&subject, "hbm_utilization"));
    snprintf(cells[3], sizeof *cells, "%3.0f%% %s", 100 * metric_named(&subject, "occupancy"),
             occupancy_cause(&subject));
    if (config_is_cpu(result->config))
        snprintf(cells[3], sizeof *cells, "%3.0f%% %s",
                 100 * metric_named(&subject, "core_utilization"), main_state(&subject.stats->ops));
    fprintf(out, KERNEL_ROW, cells[0], count_text((double)heavy->count).text,
            time_text(heavy->weight).text, cells[1], cells[2],
            bound_names[kernel_verdict(result, heavy->index).bound], cells[3]);
}

/* Launches of one kernel are added up, and judged by the longest of them. */
static bool print_kernels(FILE *out, const struct result *result, struct error *err)
{
    struct kernel_result *kernels = result->kernels.items;
    const size_t count = result->kernels.count;
    size_t *order = malloc(count * sizeof *order), kinds = 0;
    if (!order)
        return fail_memory(err);
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, by_kernel_then_time, kernels);
    struct heavy top[KERNEL_ROWS] = {{0}};
    for (size_t i = 0; i < count; kinds++) {
        struct heavy heavy = {.index = order[i]};
        for (; i < count && !by_kernel(&kernels[order[i]].kernel, &kernels[heavy.index].kernel);
             i++) {
            const uint64_t calls = (uint64_t)kernel_calls(&kernels[order[i]].kernel);
            heavy.count += calls;
            heavy.weight += calls * kernels[order[i]].kernel.stats.time;
        }
        offer(top, KERNEL_ROWS, heavy);
    }
    free(order);
    qsort(top, KERNEL_ROWS, sizeof *top, by_index);

    const bool is_cpu = config_is_cpu(result->config);
    char heading[80] = "Kernels";
    if (kinds > KERNEL_ROWS)
        snprintf(heading, sizeof heading, "Heaviest of %s", count_text((double)kinds).text);
    fprintf(out, "\n" KERNEL_ROW, heading, "runs", "time", "lanes", is_cpu ? "DDR" : "HBM", "bound",
            is_cpu ? "cores busy, mostly" : "occupancy, limit");
    for (const struct heavy *heavy = top; heavy < top + KERNEL_ROWS; heavy++)
        if (heavy->weight)
            print_kernel(out, result, heavy);
    return true;
}

bool print_heaviest(FILE *out, const struct result *result, struct error *err)
{
    if (result->kernels.count > 1)
        return print_kernels(out, result, err);
    return result->kernels.items->has_lines ? print_lines(out, result, err)
                                            : print_instructions(out, result, err);
}
