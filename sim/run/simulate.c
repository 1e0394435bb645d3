#include "run/simulate.h"

#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "cluster/cluster.h"
#include "run/capture_choice.h"
#include "run/llm.h"
#include "run/run.h"
#include "workload/llm/input.h"
#include "workload/workload.h"

static bool fail_no_code(const char *what, struct error *err)
{
    return fail(err,
                "--check-races has nothing to execute in %s; give it a launch file, or a workload "
                "such as gemm",
                what);
}

static bool simulate_trace(const char *name, const struct request *request, struct result *result,
                           struct error *err)
{
    const struct performer *performer = &request->performer;
    struct input input;
    if (request->input)
        input = *request->input;
    else if (!input_open(&input, &name, 1, performer, request->saves, err))
        return false;
    if (request->opened)
        request->opened(performer->context, &input);
    bool ok = run_admit(input.trace, performer->config, &performer->progress, err);
    if (!ok && request->refused)
        request->refused(performer->context, &input, err);
    struct engine_options engine = request->engine;
    struct capture_request capture;
    if (engine.capture) {
        capture = *engine.capture;
        engine.capture = &capture;
        ok = ok && capture_resolve(&capture, input.trace, err);
    }
    ok = ok &&
         (!performer->races || input.trace->plan_count || fail_no_code("an imported trace", err)) &&
         (!performer->races || !trace_is_live(input.trace) ||
          fail(err, "a program's trace holds no values; give --check-races to `gpusim exec`"));
    ok = ok && input_check_values(&input, performer, err);
    result->check = input.check;
    ok = ok && run_trace(input.trace, &engine, &performer->progress, result, err);
    if (!request->input)
        trace_close(input.trace);
    return ok;
}

/* A step's kernels are named by the workloads that run them alone, with the heaviest first. */
static bool find_llm_kernel(const struct result *result, const struct capture_request *wanted,
                            size_t *row, struct error *err)
{
    const size_t count = result->kernels.count, length = strlen(wanted->name);
    if (wanted->kernel > count)
        return fail(err, "--capture: kernel is %" PRIu64 ", but the step has %zu that differ",
                    wanted->kernel, count);
    for (*row = wanted->kernel ? wanted->kernel - 1 : 0; *row < count; ++*row) {
        const char *name = result->kernels.items[*row].kernel.name;
        if (!length || (strcspn(name, ":") == length && strncmp(name, wanted->name, length) == 0))
            return true;
    }
    return fail(err, "--capture: the step has no workload called %s; expected one such as gemm",
                wanted->name);
}

/* The step's kernels were timed apart, perhaps long ago, so one of them runs again to be watched.
 */
static bool capture_llm(const struct request *request, struct result *result, struct error *err)
{
    struct capture_request wanted = *request->engine.capture;
    size_t row;
    if (!find_llm_kernel(result, &wanted, &row, err))
        return false;
    wanted.kernel = 0;
    *wanted.name = '\0';
    struct config config = *result->config;
    config.run_warmup = 0;
    struct request again = {{.config = &config,
                             .threads = request->performer.threads,
                             .mode = CHECK_NEVER,
                             .progress = request->performer.progress},
                            .engine = request->engine};
    again.engine.capture = &wanted;
    again.engine.sampling = again.engine.sampling == SAMPLE_NEVER ? SAMPLE_NEVER : SAMPLE_ALWAYS;
    struct result alone;
    result_init(&alone, &config, result->kernels.items[row].kernel.name);
    const bool ok = simulate_trace(alone.input, &again, &alone, err);
    if (ok) {
        struct capture *capture = &result->captures.items[result->captures.count++];
        *capture = alone.captures.items[0];
        alone.captures.items[0] = (struct capture){0};
        capture->kernel = capture->kernel ? row + 1 : 0;
        capture_say(capture, "For this, %s was run alone.", alone.input);
    }
    result_free(&alone);
    return ok;
}

static bool simulate_llm(const char *name, const struct request *request, struct result *result,
                         struct error *err)
{
    struct engine_options engine = request->engine;
    engine.capture = NULL;
    return run_llm(name, &engine, &request->performer.progress, result, err) &&
           (!request->engine.capture || capture_llm(request, result, err));
}

bool simulate_input(const char *name, const struct request *request, struct result *result,
                    struct error *err)
{
    result->threads = request->engine.threads;
    if (llm_is_named(name) && config_is_cpu(result->config))
        return fail(err,
                    "an LLM's step needs GPUs, but %s is a CPU; its kernels, such as gemm and "
                    "attention, run alone",
                    result->config->name);
    if (llm_is_named(name) && request->performer.races)
        return fail_no_code("an LLM's step", err);
    /* An LLM's step is made of cached kernel times and has no trace, so it branches off here. */
    const bool ok = llm_is_named(name) ? simulate_llm(name, request, result, err)
                                       : simulate_trace(name, request, result, err);
    if (ok && result->cluster.gpus > 1 && !*result->note &&
        cluster_links_are_default(result->config))
        snprintf(result->note, sizeof result->note,
                 "Link keys that are not set are dgx-h100's; `extends:` picks others");
    return ok;
}

bool simulate_check_input(const char *name, const struct config *config, struct error *err)
{
    if (llm_is_named(name)) {
        struct llm_input input;
        return llm_input_read(&input, name, config, err);
    }
    if (!workload_named(name))
        return file_exists(name) || folder_exists(name) || input_fail_missing(name, err);
    struct plan plan;
    const bool ok = input_plan(&plan, name, config, err) && plan_fits(&plan, config, err);
    plan_free(&plan);
    return ok;
}
