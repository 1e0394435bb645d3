#include <stdlib.h>
#include <string.h>

#include "base/bits.h"
#include "report/json.h"
#include "report/wrap.h"
#include "stats/metrics.h"
#include "study/account.h"

enum { TABLE_WIDTH = 80, NAME_WIDTH = 21, LEAST_COLUMN = 14 };

enum form {
    TIME,
    SPEED_UP,
    BOUND,
    BUSIEST,
    PERCENT,
    COUNT,
    FLOPS,
    GBS,
    BYTES,
    WATTS,
    JOULES,
    SAMPLING,
    RUN
};

/* A row is left out if it is zero or absent for every run. */
static const struct row {
    const char *name, *metric;
    enum form form;
} rows[] = {
    {"time", "time_us", TIME},
    {"speed-up", "time_us", SPEED_UP},
    {"sampling error", "", SAMPLING},
    {"bound", "time_us", BOUND},
    {"busiest resource", "warp_instructions", BUSIEST},
    {"launching", "launch_us", TIME},
    {"GPUs", "gpus", COUNT},
    {"exposed communication", "exposed_comm_us", TIME},
    {"bus bandwidth", "bus_bandwidth_gbs", GBS},
    {"pipeline bubble", "bubble_us", TIME},
    {"tokens a second", "tokens_per_s", COUNT},
    {"MFU", "mfu", PERCENT},
    {"memory in use", "memory_bytes", BYTES},
    {"useful FLOP rate", "gflops", FLOPS},
    {"useful bandwidth", "bandwidth_gbs", GBS},
    {"DRAM bandwidth", "dram_bandwidth_gbs", GBS},
    {"warp instructions", "warp_instructions", COUNT},
    {"active lanes", "simt_efficiency", PERCENT},
    {"occupancy", "occupancy", PERCENT},
    {"mispredicted branches", "mispredict_rate", PERCENT},
    {"L1 hit rate", "l1_hit_rate", PERCENT},
    {"L2 hit rate", "l2_hit_rate", PERCENT},
    {"L3 hit rate", "l3_hit_rate", PERCENT},
    {"power", "power_w", WATTS},
    {"energy", "energy_j", JOULES},
    {"stored as run", "", RUN},
};

static double speed_up(const struct comparison *comparison, const struct side *side)
{
    return ratio(side_metric(comparison->sides.items, "time_us"), side_metric(side, "time_us"));
}

static double value_of(const struct comparison *comparison, const struct row *row,
                       const struct side *side)
{
    return row->form == SAMPLING ? side->sampling_error
           : row->form == RUN    ? (double)(comparison->is_stored ? side->run : 0)
                                 : side_metric(side, row->metric);
}

static struct quantity_text cell_text(const struct comparison *comparison, const struct row *row,
                                      const struct side *side)
{
    const double value = value_of(comparison, row, side);
    const struct fact *busiest = side->resources.items;
    struct quantity_text cell = {"-"};
    if (*row->metric && !fact_named(&side->metrics, row->metric))
        return cell;
    switch (row->form) {
    case TIME:
        return us_text(value);
    case COUNT:
    case RUN:
        return count_text(value);
    case FLOPS:
        return flops_text(value * 1e9);
    case GBS:
        return quantity_rounded(value * 1e9, DIM_BANDWIDTH);
    case BYTES:
        return quantity_rounded(value, DIM_BYTES);
    case WATTS:
        return quantity_rounded(value, DIM_WATTS);
    case JOULES:
        return quantity_rounded(value, DIM_JOULES);
    case SPEED_UP:
        snprintf(cell.text, sizeof cell.text, "%.32sx",
                 factor_text(speed_up(comparison, side)).text);
        break;
    case BOUND:
        snprintf(cell.text, sizeof cell.text, "%s", side->bound);
        break;
    case BUSIEST:
        if (busiest && busiest->value >= 0.005)
            snprintf(cell.text, sizeof cell.text, "%.32s %.0f%%", busiest->name,
                     100 * busiest->value);
        break;
    case PERCENT:
    case SAMPLING:
        snprintf(cell.text, sizeof cell.text, "%.1f%%", 100 * value);
        break;
    }
    return cell;
}

static int column_width(const struct comparison *comparison, const struct side *side)
{
    size_t width = max_u64(strlen(side->label), LEAST_COLUMN);
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++)
        width = max_u64(width, strlen(cell_text(comparison, row, side).text));
    return (int)width + 2;
}

static void print_columns(FILE *out, const struct comparison *comparison, const struct side *first,
                          const struct side *end)
{
    fprintf(out, "%*s", NAME_WIDTH, "");
    for (const struct side *side = first; side < end; side++)
        fprintf(out, "%*s", column_width(comparison, side), side->label);
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        bool is_shown = false;
        for (size_t i = 0; i < comparison->sides.count; i++)
            is_shown |= value_of(comparison, row, &comparison->sides.items[i]) != 0;
        if (is_shown)
            fprintf(out, "\n%-*s", NAME_WIDTH, row->name);
        for (const struct side *side = first; is_shown && side < end; side++)
            fprintf(out, "%*s", column_width(comparison, side),
                    cell_text(comparison, row, side).text);
    }
    fputs("\n\n", out);
}

char *comparison_accounts(const struct comparison *comparison)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    const struct side *sides = comparison->sides.items;
    for (size_t i = 0; i < comparison->sides.count; i++)
        if (sides[i].full_label)
            fprintf(out, "%s is %s.\n\n", sides[i].label, sides[i].full_label);
    for (size_t i = 1; i < comparison->sides.count; i++) {
        char *account = comparison_account(sides, &sides[i]);
        fprintf(out, "%s%s", i > 1 ? "\n" : "", account ? account : "Memory ran out.\n");
        free(account);
    }
    for (size_t i = 0; i < comparison->sides.count; i++)
        if (*sides[i].note)
            fprintf(out, "\nA note on %s: %s.\n", sides[i].label, sides[i].note);
    fclose(out);
    return text;
}

/* An account's first line is its answer, and the rest are a list of reasons. */
static void print_accounts(FILE *out, char *text)
{
    bool is_first = true;
    for (char *line; (line = strsep(&text, "\n")) && text; is_first = !*line) {
        if (!*line)
            fputc('\n', out);
        print_wrapped(out, line, is_first ? 0 : 2);
    }
}

bool comparison_print(FILE *out, const struct comparison *comparison, struct error *err)
{
    const struct side *first = comparison->sides.items, *last = first + comparison->sides.count;
    char *accounts = comparison_accounts(comparison);
    if (!accounts)
        return fail_memory(err);
    for (const struct side *end = first; first < last; first = end) {
        for (int width = NAME_WIDTH; end < last && (width += column_width(comparison, end),
                                                    end == first || width <= TABLE_WIDTH);)
            end++;
        print_columns(out, comparison, first, end);
    }
    print_accounts(out, accounts);
    free(accounts);
    return true;
}

static json_t *reasons_json(const struct comparison *comparison, const struct side *side)
{
    json_t *list = json_array();
    if (side == comparison->sides.items)
        return list;
    char *account = comparison_account(comparison->sides.items, side), *rest = account;
    for (const char *line; (line = strsep(&rest, "\n")) && rest;)
        json_array_append_new(list, json_string(line));
    free(account);
    return list;
}

static json_t *side_json(const struct comparison *comparison, const struct side *side)
{
    json_t *figures = json_object();
    for (size_t i = 0; i < side->metrics.count; i++) {
        const struct fact *metric = &side->metrics.items[i];
        figures = json_with_member(figures, metric->name, json_figure(metric->value));
    }
    return json_pack("{ss so ss ss ss sb sf ss ss s{ss} sf so so}", "label", side->label, "run_id",
                     json_id(comparison->is_stored ? side->run : 0), "config", side->config,
                     "input", side->input, "machine", side->is_cpu ? "cpu" : "gpu", "sampled",
                     side->is_sampled, "sampling_error", side->sampling_error, "bound", side->bound,
                     "verdict", side->verdict, "check", "status", side->check, "speedup",
                     speed_up(comparison, side), "why", reasons_json(comparison, side), "metrics",
                     figures);
}

bool comparison_json(FILE *out, const struct comparison *comparison, struct error *err)
{
    const struct side *sides = comparison->sides.items, *fastest = sides;
    for (size_t i = 0; i < comparison->sides.count; i++)
        if (side_metric(&sides[i], "time_us") < side_metric(fastest, "time_us"))
            fastest = &sides[i];
    bool ok =
        json_begin(out, json_pack("{ss ss}", "baseline", sides->label, "fastest", fastest->label),
                   "runs", err);
    for (size_t i = 0; ok && i < comparison->sides.count; i++)
        ok = json_item(out, side_json(comparison, &sides[i]), i, err);
    if (!ok)
        return false;
    json_t *refused = json_array();
    for (size_t i = 0; i < comparison->refusals.count; i++)
        json_array_append_new(refused,
                              json_pack("{ss ss}", "label", comparison->refusals.items[i].label,
                                        "reason", comparison->refusals.items[i].reason));
    return json_end(out, json_pack("{so}", "refused", refused), err);
}
