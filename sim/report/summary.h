/* The parts that every kind of terminal summary shares. */
#ifndef GPUSIM_REPORT_SUMMARY_H
#define GPUSIM_REPORT_SUMMARY_H

#include "base/units.h"
#include "stats/result.h"

struct quantity_text time_text(sim_time time);

static inline double percent(const struct subject *subject, const char *metric)
{
    return 100 * metric_named(subject, metric);
}

/* With no newline. */
void print_bar(FILE *out, const char *label, int label_width, double share, bool unicode);

/* Each is one line, or nothing if it has nothing to say. */
void print_sampled(FILE *out, const struct sampled *sampled);
void print_check(FILE *out, const struct check_result *check);

/* A CPU's own lines, before its power, and its breakdown, after the check. */
void print_cpu_figures(FILE *out, const struct result *result);
void print_cpu_bars(FILE *out, const struct result *result, bool unicode);

/* All that follows the verdict, for a run on several GPUs. */
void print_cluster(FILE *out, const struct result *result, bool unicode);

/* All that follows an LLM's verdict. */
void print_llm(FILE *out, const struct result *result, bool unicode);

#endif
