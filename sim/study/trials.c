/* Runs the cases on host threads. Each is a simulation of its own, so order changes no result. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/bits.h"
#include "base/tasks.h"
#include "base/text.h"
#include "run/run.h"
#include "run/simulate.h"
#include "study/validate.h"

/* Trials that differ only in their metric or their measured figure share one simulation. */
struct task {
    struct trial **trials;
    size_t count;
};

struct crew {
    const struct trial_options *options;
    ARRAY(struct task) tasks;
};

/* Cuts the text before each KEY=, so that a value may have spaces in it, as 50 MiB does. */
static size_t split_overrides(char *text, const char **overrides)
{
    size_t count = 0;
    if (*text)
        overrides[count++] = text;
    for (char *equals = strchr(text, '='), *next; equals && (next = strchr(equals + 1, '='));
         equals = next) {
        char *key = next;
        while (key[-1] == ' ')
            key--;
        while (!strchr(" ,;=", key[-1]))
            key--;
        if (key[-1] != '=')
            overrides[count++] = key;
        while (strchr(" ,;", key[-1]))
            *--key = '\0';
    }
    return count;
}

/* `*column` is the one at fault. */
static bool load_config(struct config *config, const struct case_row *row,
                        const struct trial_options *options, const char **column, struct error *err)
{
    char *set = strdup(row->set);
    const char **overrides = calloc(strlen(row->set) + options->override_count + 1, sizeof(char *));
    bool ok = (set && overrides) || fail_memory(err);
    size_t count = ok ? split_overrides(set, overrides) : 0;
    for (size_t i = 0; ok && i < options->override_count; i++)
        overrides[count++] = options->overrides[i];
    ok = ok &&
         config_load_with(config, options->plugins, row->config_path, overrides, count, err) &&
         run_check_config(config, err);
    if (!ok)
        *column = strstr(err->text, "--set") ? "set" : "config";
    free(overrides);
    free(set);
    return ok;
}

static const struct metric *find_metric(const char *name, struct error *err)
{
    struct nearest nearest = {.word = name};
    for (const struct metric *metric = metrics; metric < metrics + metric_count; metric++) {
        if (!(metric->scopes & OF_SOME_RUN))
            continue;
        if (strcmp(metric->name, name) == 0)
            return metric;
        nearest_offer(&nearest, metric->name);
    }
    error_set(err, ST_BAD_INPUT,
              "a run has no metric called '%s'; did you mean %s? `gpusim list metrics` shows them",
              name, nearest.best);
    return NULL;
}

static bool note_failure(struct trial *trial, const char *column, const struct error *err)
{
    trial->status = err->status;
    trial->column = column;
    trial->failure = strdup(err->text);
    return trial->failure != NULL;
}

/* A row that fails keeps its own error, and stops no other. */
static bool perform(void *context, size_t index, unsigned threads, const struct progress *progress,
                    struct error *host_err)
{
    const struct crew *crew = context;
    const struct task *task = &crew->tasks.items[index];
    const double start = wall_clock_seconds();
    const struct case_row *row = task->trials[0]->row;
    struct error err = {0}, metric_err;
    bool is_wanted = false; /* a mistyped metric need not wait for a simulation */
    for (size_t i = 0; i < task->count; i++)
        is_wanted |= find_metric(task->trials[i]->row->metric, &metric_err) != NULL;

    const char *column = "input";
    struct config *config = malloc(sizeof *config);
    struct result result;
    result_init(&result, config, row->input);
    struct request request = {.performer = {.config = config,
                                            .threads = threads,
                                            .mode = CHECK_NEVER,
                                            .progress = *progress},
                              .engine = crew->options->engine};
    request.engine.threads = threads;
    const bool ok = (config || fail_memory(&err)) &&
                    load_config(config, row, crew->options, &column, &err) &&
                    (!is_wanted || simulate_input(row->input_path, &request, &result, &err));
    const struct subject run = run_subject(&result);
    bool has_memory = true;
    for (size_t i = 0; i < task->count; i++) {
        struct trial *trial = task->trials[i];
        const struct metric *metric = find_metric(trial->row->metric, &metric_err);
        if (ok && metric && !metric_applies(metric, &run)) {
            error_set(&metric_err, ST_BAD_INPUT,
                      "this run has no %s; `gpusim list metrics` shows which runs do",
                      metric->name);
            metric = NULL;
        }
        trial->has_ended = ok || err.status != ST_INTERRUPTED;
        if (!ok || !metric) {
            has_memory &= note_failure(trial, ok ? "metric" : column, ok ? &metric_err : &err);
            continue;
        }
        trial->simulated = metric_value(metric, &run);
        trial->sampled = result.sampled.is_sampled;
        trial->wall_seconds = wall_clock_seconds() - start;
        memcpy(trial->note, result.note, sizeof trial->note);
    }
    result_free(&result);
    free(config);
    return has_memory || fail_memory(host_err);
}

/* A guess at how long an input takes: the product of the sizes in it, as a logarithm. */
static double size_of(const char *input)
{
    double size = 0;
    for (const char *at = input; (at = strchr(at, '=')); at++)
        if (isdigit((unsigned char)at[1]))
            size += log1p(strtod(at + 1, NULL));
    return size;
}

/* The longest first, so that no thread is left with one at the end. 0 for the same run. */
static int by_run(const void *left, const void *right)
{
    const struct case_row *a = (*(struct trial *const *)left)->row;
    const struct case_row *b = (*(struct trial *const *)right)->row;
    int order = (size_of(a->input) < size_of(b->input)) - (size_of(a->input) > size_of(b->input));
    order = order ? order : strcmp(a->input_path, b->input_path);
    order = order ? order : strcmp(a->config_path, b->config_path);
    return order ? order : strcmp(a->set, b->set);
}

static bool plan_tasks(struct crew *crew, struct validation *validation, struct trial **order)
{
    const size_t count = validation->trials.count;
    for (size_t i = 0; i < count; i++)
        order[i] = &validation->trials.items[i];
    qsort(order, count, sizeof(struct trial *), by_run);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && by_run(&order[first], &order[end]) == 0)
            end++;
        if (!array_push(&crew->tasks, ((struct task){&order[first], end - first})))
            return false;
    }
    return true;
}

/* False if none had ended. */
static bool keep_ended(struct validation *validation)
{
    struct trial *trials = validation->trials.items;
    size_t kept = 0;
    for (size_t i = 0; i < validation->trials.count; i++) {
        if (trials[i].has_ended)
            trials[kept++] = trials[i];
        else
            free(trials[i].failure);
    }
    validation->unfinished = validation->trials.count - kept;
    validation->trials.count = kept;
    return kept > 0;
}

bool validation_run(struct validation *validation, const struct trial_options *options,
                    struct error *err)
{
    const double start = wall_clock_seconds();
    struct crew crew = {.options = options};
    struct trial **order = calloc(validation->trials.count, sizeof(struct trial *));
    bool ok = (order && plan_tasks(&crew, validation, order)) || fail_memory(err);
    const struct tasks tasks = {crew.tasks.count, "validating", perform, &crew};
    ok = ok && tasks_run(&tasks, options->engine.threads, &options->progress, err);
    ok = ok || (err->status == ST_INTERRUPTED && keep_ended(validation));
    free(crew.tasks.items);
    free(order);
    validation->threads = options->engine.threads;
    validation->wall_seconds = wall_clock_seconds() - start;
    return ok;
}
