#include "study/explain.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/tasks.h"
#include "run/llm.h"
#include "run/run.h"

/* Any change reorders a few requests, so even exact runs differ by about this much. */
#define LEAST_NOISE 0.01

/* Gives the run the baseline's trace, unless its config would make another of the input. */
static bool share_trace(const struct explanation *explanation, const struct performer *performer,
                        struct input *input, struct error *err)
{
    struct input_recipe recipe = explanation->recipe;
    if (!explanation->opened.trace)
        return true;
    /* Of all the changes, only those to links can alter a file's values. */
    if (!recipe.is_file || explanation->variants->result.cluster.gpus > 1) {
        if (!input_find_recipe(explanation->input, performer->config, &recipe, err))
            return false;
        if (recipe.hash != explanation->recipe.hash)
            return true;
    }
    input->check = explanation->opened.check;
    return input_reopen(input, explanation->opened.trace->file.fd, explanation->input, performer,
                        err);
}

/* Compiles, executes or imports it just once. An LLM's step has no trace. */
static bool open_input(struct explanation *explanation, struct error *err)
{
    const struct performer *performer = &explanation->request.performer;
    struct input *input = &explanation->opened;
    return llm_is_named(explanation->input) ||
           (input_find_recipe(explanation->input, performer->config, &explanation->recipe, err) &&
            input_open(input, &explanation->input, 1, performer, false, err) &&
            run_admit(input->trace, performer->config, &performer->progress, err) &&
            input_check_values(input, performer, err));
}

static bool run_variant(const struct explanation *explanation, struct variant *variant,
                        struct request request, struct error *err)
{
    const double start = wall_clock_seconds();
    request.performer.config = &variant->config;
    result_free(&variant->result);
    result_init(&variant->result, &variant->config, explanation->label);
    struct input input = {0};
    const bool ok = share_trace(explanation, &request.performer, &input, err);
    request.input = input.trace ? &input : NULL;
    variant->has_run = ok && simulate_input(explanation->input, &request, &variant->result, err);
    trace_close(input.trace);
    variant->result.wall_seconds = wall_clock_seconds() - start;
    return variant->has_run;
}

/* The baseline settles the mode, so that every run's errors lean the same way. */
static bool run_baseline(struct explanation *explanation, struct error *err)
{
    struct request *request = &explanation->request;
    struct variant *baseline = explanation->variants;
    baseline->config = *request->performer.config;
    if (!run_variant(explanation, baseline, *request, err))
        return false;
    *request = (struct request){request->performer, .engine = request->engine};
    request->performer.mode = CHECK_NEVER;
    request->performer.print = NULL;
    if (request->engine.sampling != SAMPLE_IF_LONG || llm_is_named(explanation->input))
        return true;
    const bool is_sampled = baseline->result.sampled.is_sampled;
    request->engine.sampling = is_sampled ? SAMPLE_ALWAYS : SAMPLE_NEVER;
    return !is_sampled || run_variant(explanation, baseline, *request, err);
}

static bool load_variant(const struct config *base, struct variant *variant, struct error *err)
{
    const char *overrides[PARAM_TOTAL + MAX_CHANGED_KEYS];
    char pins[PARAM_TOTAL][CHANGED_TEXT];
    size_t count = 0;
    for (enum param_id id = 0; id < PARAM_TOTAL; id++)
        if (pin_delay(base, id, pins[id]))
            overrides[count++] = pins[id];
    for (size_t i = 0; i < variant->keys.count; i++)
        overrides[count++] = variant->keys.texts[i];
    variant->config = *base;
    snprintf(variant->config.name, sizeof variant->config.name, "%.200s with %s", base->name,
             variant->change->words);
    return config_change(&variant->config, overrides, count, err);
}

/* A change that is out of range, or that the input cannot run on, stops no other. */
static bool try_change(void *context, size_t index, unsigned threads,
                       const struct progress *progress, struct error *err)
{
    const struct explanation *explanation = context;
    struct variant *variant = &explanation->variants[index + 1];
    struct request request = explanation->request;
    if (!llm_is_named(explanation->input))
        request.engine.threads = request.performer.threads = threads;
    request.performer.progress = *progress;
    if (load_variant(&explanation->variants->config, variant, &variant->refusal) &&
        run_variant(explanation, variant, request, &variant->refusal))
        return true;
    *err = variant->refusal;
    return err->status != ST_HOST && err->status != ST_INTERRUPTED;
}

static double relative_work(const struct work *work, const struct work *base)
{
    if (!base->is_known)
        return 1;
    return base->flops > 0        ? work->flops / base->flops
           : base->bytes > 0      ? work->bytes / base->bytes
           : base->operations > 0 ? work->operations / base->operations
                                  : 1;
}

static int by_speedup(const void *left, const void *right)
{
    const struct variant *a = *(struct variant *const *)left, *b = *(struct variant *const *)right;
    if (a->speedup != b->speedup)
        return a->speedup > b->speedup ? -1 : 1;
    return (a > b) - (a < b);
}

static void rank(struct explanation *explanation)
{
    const struct result *base = &explanation->variants->result;
    for (size_t i = 1; i < explanation->count; i++) {
        struct variant *variant = explanation->ranked[i - 1] = &explanation->variants[i];
        const struct result *result = &variant->result;
        if (!variant->has_run)
            continue;
        variant->work =
            base->llm.tokens > 0 ? 1 : relative_work(&result->total.useful, &base->total.useful);
        variant->speedup = result->total.time ? variant->work * (double)base->total.time /
                                                    (double)result->total.time
                                              : 1;
        variant->noise = fmax(LEAST_NOISE, hypot(base->sampled.error, result->sampled.error));
    }
    qsort(explanation->ranked, explanation->count - 1, sizeof(struct variant *), by_speedup);
}

bool explain(struct explanation *explanation, struct error *err)
{
    explanation->variants = calloc(MAX_VARIANTS + 1, sizeof *explanation->variants);
    if (!explanation->variants)
        return fail_memory(err);
    for (size_t i = 0; i <= MAX_VARIANTS; i++)
        result_init(&explanation->variants[i].result, NULL, NULL);
    if (!open_input(explanation, err) || !run_baseline(explanation, err))
        return false;

    const struct change *changes[MAX_VARIANTS];
    const size_t count = changes_for(&explanation->variants->result, changes);
    for (size_t i = 0; i < count; i++) {
        struct variant *variant = &explanation->variants[i + 1];
        variant->change = changes[i];
        change_keys(changes[i], &explanation->variants->result, &variant->keys);
    }
    explanation->count = count + 1;
    /* An LLM's step spreads its own kernels over the threads. */
    const struct request *request = &explanation->request;
    const unsigned threads = llm_is_named(explanation->input) ? 1 : request->engine.threads;
    const struct tasks tasks = {count, "trying changes", try_change, explanation};
    if (!tasks_run(&tasks, threads, &request->performer.progress, err))
        return false;
    rank(explanation);
    return true;
}

void explanation_free(struct explanation *explanation)
{
    for (size_t i = 0; explanation->variants && i <= MAX_VARIANTS; i++)
        result_free(&explanation->variants[i].result);
    free(explanation->variants);
    trace_close(explanation->opened.trace);
}
