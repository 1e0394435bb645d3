/* Runs points on host threads. Each is a simulation of its own, so order changes no result. */
#include <stdlib.h>
#include <string.h>

#include "base/tasks.h"
#include "run/llm.h"
#include "run/simulate.h"
#include "stats/verdict.h"
#include "study/experiment.h"
#include "study/readings.h"

struct task {
    const struct experiment *experiment;
    struct point *point;
};

struct crew {
    const struct engine_options *engine;
    bool for_llms;
    ARRAY(struct task) tasks;
};

bool point_take_result(struct point *point, const struct result *result, struct error *err)
{
    free(point->failure);
    point->failure = NULL;
    point->status = ST_OK;
    if (result && result->check.status != CHECK_FAIL) {
        readings_of_result(result, point->readings);
        point->bound = bound_names[run_verdict(result).bound];
        point->is_sampled = result->sampled.is_sampled;
        point->sampling_error = result->sampled.error;
        return true;
    }
    if (result)
        error_set(err, ST_WRONG, "the check failed: %s", result->check.detail);
    point->status = err->status;
    point->failure = strdup(err->text);
    return point->failure != NULL;
}

static bool perform(void *context, size_t index, unsigned threads, const struct progress *progress,
                    struct error *host_err)
{
    const struct crew *crew = context;
    const struct task *task = &crew->tasks.items[index];
    struct point *point = task->point;
    struct config *config = calloc(1, sizeof *config);
    if (!config)
        return fail_memory(host_err);
    threads = crew->for_llms ? crew->engine->threads : threads;
    struct request request = {
        .performer = {.config = config,
                      .threads = threads,
                      .mode = task->experiment->checks_values ? CHECK_ALWAYS : CHECK_NEVER,
                      .progress = *progress},
        .engine = *crew->engine};
    request.engine.threads = threads;
    if (request.engine.sampling == SAMPLE_IF_LONG)
        request.engine.sampling = task->experiment->sampling;
    struct error err;
    struct result result;
    result_init(&result, config, point->input);
    const bool ran =
        experiment_load_config(task->experiment, (size_t)(point - task->experiment->points), config,
                               &err) &&
        simulate_input(point->input, &request, &result, &err);
    const bool ok = point_take_result(point, ran ? &result : NULL, &err) || fail_memory(host_err);
    result_free(&result);
    free(config);
    return ok;
}

/* Axes mostly rise, so going backwards starts the longest first. */
static bool list_tasks(struct crew *crew, struct experiment *experiments, size_t count)
{
    for (const struct experiment *experiment = experiments; experiment < experiments + count;
         experiment++) {
        for (size_t row = experiment->point_count; row--;) {
            struct point *point = &experiment->points[row];
            if (point->input && llm_is_named(point->input) == crew->for_llms &&
                !array_push(&crew->tasks, ((struct task){experiment, point})))
                return false;
        }
    }
    return true;
}

/*
 * LLM steps share kernels through the cache, and each spreads its own over the threads. So they
 * take turns, or they would all simulate the same kernels at once.
 */
bool experiments_run(struct experiment *experiments, size_t count,
                     const struct engine_options *engine, const struct progress *progress,
                     struct error *err)
{
    bool ok = true;
    for (int for_llms = 0; ok && for_llms < 2; for_llms++) {
        struct crew crew = {.engine = engine, .for_llms = for_llms};
        ok = list_tasks(&crew, experiments, count) || fail_memory(err);
        const struct tasks tasks = {crew.tasks.count, for_llms ? "running LLM steps" : "running",
                                    perform, &crew};
        ok = ok &&
             (!tasks.count || tasks_run(&tasks, for_llms ? 1 : engine->threads, progress, err));
        free(crew.tasks.items);
    }
    for (size_t i = 0; ok && i < count; i++)
        ok = experiment_fill_cells(&experiments[i], err);
    return ok;
}

bool experiment_succeeded(const struct experiment *experiment, struct error *err)
{
    for (size_t row = 0; row < experiment->point_count; row++) {
        const struct point *point = &experiment->points[row];
        if (point->status != ST_OK) {
            error_set(err, point->status, "%s", point->failure);
            experiment_name_row(experiment, row, err);
            return false;
        }
    }
    return true;
}
