#include "run/kernel_times.h"

#include <stdlib.h>
#include <string.h>

#include "base/tasks.h"
#include "run/input.h"
#include "run/kernel_cache.h"
#include "run/run.h"

struct wanted {
    struct timed_workload *workload;
    char key[SHA256_TEXT];
    double instructions;
    bool is_known;
};

struct search {
    struct config config; /* with cold caches */
    const struct engine_options *options;
    struct wanted *wanted; /* each distinct input once */
};

static bool look_up(void *context, size_t index, unsigned threads, const struct progress *progress,
                    struct error *err)
{
    (void)threads, (void)progress;
    const struct search *search = context;
    struct wanted *wanted = &search->wanted[index];
    const char *cache = search->options->cache;
    struct plan plan;
    const bool ok = input_plan(&plan, wanted->workload->input, &search->config, err);
    if (ok) {
        kernel_cache_key(&plan, &search->config, search->options->sampling, wanted->key);
        wanted->instructions = plan.instructions;
        wanted->is_known = cache && kernel_cache_read(cache, wanted->key, wanted->workload);
    }
    plan_free(&plan);
    return ok;
}

static void keep(struct timed_workload *workload, const struct result *result)
{
    workload->total = result->total;
    workload->sampled = result->sampled;
    snprintf(workload->note, sizeof workload->note, "%s", result->note);
    workload->longest = (struct kernel_stats){0};
    for (size_t i = 0; i < result->kernels.count; i++) {
        const struct kernel_stats *kernel = &result->kernels.items[i].kernel;
        if (kernel->stats.time > workload->longest.stats.time) {
            workload->longest = *kernel;
            workload->longest.name = NULL;
            snprintf(workload->name, sizeof workload->name, "%s", kernel->name);
        }
    }
}

static bool simulate(void *context, size_t index, unsigned threads, const struct progress *progress,
                     struct error *err)
{
    const struct search *search = context;
    const struct wanted *wanted = &search->wanted[index];
    const char *name = wanted->workload->input;
    struct engine_options options = *search->options;
    options.threads = threads;
    const struct performer performer = {
        .config = &search->config, .threads = threads, .mode = CHECK_NEVER, .progress = *progress};
    struct input input;
    struct result result;
    result_init(&result, &search->config, name);
    const bool ok = input_open(&input, &name, 1, &performer, false, err) &&
                    run_admit(input.trace, &search->config, progress, err) &&
                    run_trace(input.trace, &options, progress, &result, err);
    if (ok)
        keep(wanted->workload, &result);
    if (ok && options.cache)
        kernel_cache_write(options.cache, wanted->key, wanted->workload);
    result_free(&result);
    trace_close(input.trace);
    return ok || (err->status != ST_INTERRUPTED && fail_at(err, "%s", name));
}

/* The unknown come first, and of those the longest, so that no thread ends with one. */
static int by_urgency(const void *left, const void *right)
{
    const struct wanted *a = left, *b = right;
    if (a->is_known != b->is_known)
        return a->is_known - b->is_known;
    if (a->instructions != b->instructions)
        return a->instructions > b->instructions ? -1 : 1;
    return strcmp(a->key, b->key);
}

static struct timed_workload *first_alike(struct timed_workload *list, const char *input)
{
    while (strcmp(list->input, input) != 0)
        list++;
    return list;
}

bool kernel_times_find(struct timed_workload *list, size_t count, const struct config *config,
                       const struct engine_options *options, const struct progress *progress,
                       struct error *err)
{
    struct search *search = malloc(sizeof *search);
    struct wanted *wanted = calloc(count + 1, sizeof *wanted);
    bool ok = (search && wanted) || fail_memory(err);
    struct tasks tasks = {0, "choosing kernels", look_up, search};
    if (ok) {
        *search = (struct search){*config, options, wanted};
        search->config.run_warmup = 0;
    }
    for (size_t i = 0; ok && i < count; i++)
        if (first_alike(list, list[i].input) == &list[i])
            wanted[tasks.count++].workload = &list[i];
    ok = ok && tasks_run(&tasks, options->threads, progress, err);

    if (ok)
        qsort(wanted, tasks.count, sizeof *wanted, by_urgency);
    while (ok && tasks.count && wanted[tasks.count - 1].is_known)
        tasks.count--;
    tasks = (struct tasks){tasks.count, "simulating kernels", simulate, search};
    ok = ok && tasks_run(&tasks, options->threads, progress, err);
    for (size_t i = 0; ok && i < count; i++)
        list[i] = *first_alike(list, list[i].input);
    free(wanted);
    free(search);
    return ok;
}
