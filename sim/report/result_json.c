/* A run's result as JSON. */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "report/cluster_json.h"
#include "report/report.h"
#include "stats/lines.h"
#include "stats/verdict.h"

/* With `scope`, only the metrics of that scope which are not 0. */
static json_t *metrics_of(const struct subject *subject, unsigned scope)
{
    json_t *object = json_object();
    for (size_t i = 0; object && i < metric_total(subject->config->plugins); i++) {
        const struct metric row = metric_at(subject->config->plugins, i), *metric = &row;
        if (scope ? !(metric->scopes & scope) || !metric_fits(metric, subject->config)
                  : !metric_applies(metric, subject))
            continue;
        const double value = metric_value(metric, subject);
        if (value != 0 || !scope)
            object = json_with_member(object, metric->name, json_figure(value));
    }
    return object;
}

static json_t *lines_of(const struct result *result, const struct kernel_result *kernel,
                        struct error *err)
{
    line_list lines;
    json_t *array = result_lines(result, kernel, &lines, err) ? json_array() : NULL;
    for (size_t i = 0; array && i < lines.count; i++) {
        const struct stats stats = {.ops = lines.items[i].stats};
        const struct subject subject = {result->config, .stats = &stats};
        array = json_with_item(array, json_pack("{sI sf so}", "line",
                                                (json_int_t)lines.items[i].line, "simt_efficiency",
                                                metric_named(&subject, "simt_efficiency"),
                                                "metrics", metrics_of(&subject, OF_INSTRUCTION)));
    }
    free(lines.items);
    return array;
}

static json_t *kernel_of(const struct result *result, size_t index, struct error *err)
{
    const struct kernel_result *entry = &result->kernels.items[index];
    struct subject subject = kernel_subject(result, index);
    const struct kernel_stats *kernel = subject.kernel;
    struct verdict verdict = kernel_verdict(result, index);
    return json_pack("{sI ss sI sI so so ss? ss ss so ss so}", "id", (json_int_t)index + 1, "name",
                     kernel->name, "device", (json_int_t)kernel->device, "stream",
                     (json_int_t)kernel->stream, "grid", json_shape(kernel->launch.grid), "block",
                     json_shape(kernel->launch.block), "occupancy_limit",
                     config_is_cpu(result->config) ? NULL
                                                   : occupancy_limit_names[kernel->occupancy.limit],
                     "bound", bound_names[verdict.bound], "verdict", verdict.text, "metrics",
                     metrics_of(&subject, 0), "source", entry->source_name, "lines",
                     lines_of(result, entry, err));
}

/* JSON has no infinity, so an error that is one, or a NaN, is given as the largest number. */
static json_t *check_of(const struct check_result *check)
{
    if (check->status == CHECK_SKIPPED)
        return json_pack("{ss sn sn}", "status", "skipped", "max_error", "tolerance");
    return json_pack("{ss sf sf sb sI sI ss*}", "status", check_status_name(check->status),
                     "max_error", fmin(check->max_error, FLT_MAX), "tolerance",
                     fmax(fmin(check->tolerance, FLT_MAX), 0), "sampled", check_is_partial(check),
                     "checked", (json_int_t)check->checked, "elements", (json_int_t)check->elements,
                     "first_wrong", *check->detail ? check->detail : NULL);
}

static json_t *plugin_of(const struct config *config, const struct plugin *plugin)
{
    json_t *values = json_object();
    for (unsigned i = plugin->first_param; i < plugin->first_param + plugin->param_count; i++)
        json_object_set_new(values, config->plugins->params[i].key,
                            json_real(config->plugin_values[i]));
    return json_pack("{ss ss so}", "name", plugin->is.name, "hash", plugin->hash, "params", values);
}

/* NULL if there are none. */
static json_t *plugins_of(const struct config *config)
{
    json_t *array = config->plugins && config->plugins->count ? json_array() : NULL;
    for (unsigned i = 0; array && i < config->plugins->count; i++)
        json_array_append_new(array, plugin_of(config, &config->plugins->items[i]));
    return array;
}

static json_t *access_of(const struct finding *finding, const struct finding_access *access)
{
    return json_pack("{ss ss? so ss sI so so}", "action", access->action, "file",
                     access->line ? access->file : NULL, "line",
                     access->line ? json_integer(access->line) : json_null(), "ptx_file",
                     finding->ptx_file, "ptx_line", (json_int_t)access->ptx_line, "block",
                     json_shape(access->block), "thread", json_shape(access->thread));
}

static json_t *findings_of(const struct findings *findings)
{
    json_t *all = json_array();
    for (size_t i = 0; i < findings->list.count; i++) {
        const struct finding *finding = &findings->list.items[i];
        json_t *accesses = json_array();
        for (size_t a = 0; a < COUNT_OF(finding->accesses) && finding->accesses[a].action; a++)
            accesses = json_with_item(accesses, access_of(finding, &finding->accesses[a]));
        all = json_with_item(
            all,
            json_pack("{ss ss sI ss sI ss sI ss? so}", "kind",
                      finding->kind == FINDING_RACE ? "race" : "uninitialised", "kernel",
                      finding->kernel, "count", (json_int_t)finding->count, "space",
                      finding->is_shared ? "shared" : "global", "address",
                      (json_int_t)finding->address, "memory", finding->memory, "offset",
                      (json_int_t)finding->offset, "copied_from",
                      *finding->copied_from ? finding->copied_from : NULL, "accesses", accesses));
    }
    return all;
}

bool report_json(FILE *out, const struct result *result, struct stored_as stored, struct error *err)
{
    struct subject run = run_subject(result);
    struct verdict verdict = run_verdict(result);
    json_t *head = json_pack(
        "{so ss ss ss sb s{sf sf} ss ss ss? so so so so*}", "run_id", json_id(stored.run_id),
        "config", result->config->name, "input", result->input, "input_hash", result->input_hash,
        "sampled", result->sampled.is_sampled, "sampling", "share", result->sampled.share, "error",
        result->sampled.error, "bound", bound_names[verdict.bound], "verdict", verdict.text, "note",
        *result->note ? result->note : NULL, "check", check_of(&result->check), "metrics",
        metrics_of(&run, 0), "cluster", json_cluster(result), "plugins",
        plugins_of(result->config));
    if (result->races)
        head = json_with_member(head, "races", findings_of(result->races));
    bool ok = json_begin(out, head, "kernels", err);
    for (size_t i = 0; ok && i < result->kernels.count; i++)
        ok = json_item(out, kernel_of(result, i, err), i, err);
    return ok && json_end(out,
                          json_pack("{s{sf si}}", "host", "wall_s", result->wall_seconds, "threads",
                                    (int)result->threads),
                          err);
}
