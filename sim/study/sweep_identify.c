/* Checks a sweep's points, and gives each its mode and its key. */
#include <stdlib.h>
#include <string.h>

#include "base/build.h"
#include "base/tasks.h"
#include "base/text.h"
#include "run/llm.h"
#include "run/run.h"
#include "study/sweep_sources.h"
#include "workload/llm/input.h"

/* About three seconds, where a single run starts to be sampled too. */
#define LONG_EFFORT 3e7

enum { MOST_PROBES = 8 };

static bool is_of_a_file(const struct sweep_point *point)
{
    return point->source && point->source->recipe.is_file;
}

/* Writes the shape of an LLM's model, since the same keys may name a file that has changed. */
static bool write_model(FILE *out, const char *name, const struct config *config, struct error *err)
{
    struct llm_input input;
    if (!llm_input_read(&input, name, config, err))
        return false;
    const char *start = (const char *)&input.model.hidden;
    fwrite(start, 1, (size_t)((const char *)input.model.kinds + input.model.layers - start), out);
    return true;
}

bool sweep_hash_settings(const struct sweep *sweep, size_t row, const struct config *config,
                         char hash[SHA256_TEXT], struct error *err)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return fail_memory(err);
    config_write(config, out);
    bool ok = sweep->points[row].source ||
              write_model(out, sweep->experiment.points[row].input, config, err);
    ok = (fclose(out) == 0 || fail_memory(err)) && ok;
    if (ok)
        sha256_of(text, size, hash);
    free(text);
    return ok;
}

/* A file stands for the trace that is made of it, which holds all that it refers to. */
static void make_key(struct sweep *sweep, size_t row)
{
    struct sweep_point *point = &sweep->points[row];
    const char *name = sweep->experiment.points[row].input;
    char input[SHA256_TEXT], text[8 * SHA256_TEXT];
    sha256_of(name, strlen(name), input);
    snprintf(text, sizeof text, "%s %s %s %s %d %d %llu", sweep->build,
             plugins_hash(sweep->experiment.plugins), point->settings,
             is_of_a_file(point) ? point->source->hash : input, point->mode, sweep->request.check,
             (unsigned long long)sweep->request.instruction_limit);
    sha256_of(text, strlen(text), point->key);
}

/* The rows that have one input, before any workload key is set. */
struct group {
    const char *input;
    bool is_wanted, is_long;
    size_t size, seen;
};

struct probe {
    size_t row;
    bool is_long;
};

struct survey {
    struct sweep *sweep;
    const struct sweep_rows *rows;
    ARRAY(struct group) groups;
    size_t *group_of; /* each row */
    ARRAY(struct probe) probes;
};

static bool find_groups(struct survey *s)
{
    const struct experiment *experiment = &s->sweep->experiment;
    s->group_of = calloc(experiment->point_count, sizeof *s->group_of);
    if (!s->group_of)
        return false;
    for (size_t row = 0; row < experiment->point_count; row++) {
        const char *input = experiment->points[row].named_input;
        size_t i = 0;
        while (i < s->groups.count && strcmp(s->groups.items[i].input, input) != 0)
            i++;
        if (i == s->groups.count && !array_push(&s->groups, (struct group){.input = input}))
            return false;
        s->groups.items[i].size++;
        s->group_of[row] = i;
    }
    for (size_t i = 0; i < sweep_row_count(s->sweep, s->rows); i++)
        s->groups.items[s->group_of[sweep_row(s->rows, i)]].is_wanted = true;
    return true;
}

/* A few rows of each group, spread from its first to its last, whichever rows are wanted. */
static bool choose_probes(struct survey *s)
{
    const struct experiment *experiment = &s->sweep->experiment;
    for (size_t row = 0; row < experiment->point_count; row++) {
        struct group *group = &s->groups.items[s->group_of[row]];
        const size_t place = group->seen++, step = divide_up(group->size, MOST_PROBES - 1);
        if (llm_is_named(experiment->points[row].input))
            group->is_long = true;
        else if (group->is_wanted && (place % step == 0 || group->seen == group->size) &&
                 !array_push(&s->probes, (struct probe){.row = row}))
            return false;
    }
    return true;
}

static struct performer performer_for(const struct sweep *sweep, const struct config *config,
                                      unsigned threads, const struct progress *progress)
{
    return (struct performer){config, threads, sweep->request.check,
                              sweep->request.instruction_limit, .progress = *progress};
}

static bool blame(const struct sweep *sweep, size_t row, struct error *err)
{
    const size_t length = strlen("--set "); /* a config calls every override that */
    if (text_starts_with(err->text, "--set "))
        memmove(err->text, err->text + length, strlen(err->text + length) + 1);
    if (err->status != ST_INTERRUPTED)
        experiment_name_row(&sweep->experiment, row, err);
    return false;
}

/* What is quick comes first, so that a mistake does not wait for a long import. */
static bool check(void *context, size_t index, unsigned threads, const struct progress *progress,
                  struct error *err)
{
    (void)threads, (void)progress;
    const struct survey *s = context;
    struct sweep *sweep = s->sweep;
    const size_t row = sweep_row(s->rows, index);
    struct config *config = malloc(sizeof *config);
    const bool ok = (config || fail_memory(err)) &&
                    experiment_check_config(&sweep->experiment, row, config, err) &&
                    sweep_find_source(sweep, row, config, err) &&
                    sweep_hash_settings(sweep, row, config, sweep->points[row].settings, err);
    free(config);
    return ok || blame(sweep, row, err);
}

/* It counts and never times, so every process decides alike. */
static bool probe(void *context, size_t index, unsigned threads, const struct progress *progress,
                  struct error *err)
{
    struct survey *s = context;
    struct sweep *sweep = s->sweep;
    const size_t row = s->probes.items[index].row;
    struct config *config = malloc(sizeof *config);
    struct input input = {0};
    bool ok = (config || fail_memory(err)) &&
              experiment_load_config(&sweep->experiment, row, config, err) &&
              sweep_find_source(sweep, row, config, err);
    if (ok) {
        const struct source *source = sweep->points[row].source;
        const struct performer performer = performer_for(
            sweep, config, source->recipe.is_file ? sweep->request.engine.threads : threads,
            progress);
        if (sweep_open_source(sweep, row, &performer, &input, err))
            s->probes.items[index].is_long =
                source->effort * (1.0 + config->run_warmup) >= LONG_EFFORT;
        else /* a workload's own failure is for its points to record */
            ok = !source->recipe.is_file && err->status != ST_HOST && err->status != ST_INTERRUPTED;
    }
    trace_close(input.trace);
    free(config);
    return ok || blame(sweep, row, err);
}

/* The first row of a workload's source compiles its kernels, and checks them for all its rows. */
static bool admit_workload(void *context, size_t index, unsigned threads,
                           const struct progress *progress, struct error *err)
{
    (void)threads;
    const struct survey *s = context;
    const struct sweep *sweep = s->sweep;
    size_t row = sweep_row(s->rows, index);
    const struct source *source = sweep->points[row].source;
    if (!source || source->recipe.is_file)
        return true;
    for (size_t i = 0; i < index; i++)
        if (sweep->points[sweep_row(s->rows, i)].source == source)
            return true;
    struct config *config = malloc(sizeof *config);
    struct plan plan = {0};
    struct device *device = NULL;
    bool ok = (config || fail_memory(err)) &&
              experiment_load_config(&sweep->experiment, row, config, err) &&
              input_plan(&plan, sweep->experiment.points[row].input, config, err) &&
              (device = device_create(&plan, true, err));
    for (size_t i = index; ok && i < sweep_row_count(sweep, s->rows); i++) {
        row = sweep_row(s->rows, i);
        ok = sweep->points[row].source != source ||
             (progress_report(progress, "checking", 0, err) &&
              experiment_load_config(&sweep->experiment, row, config, err) &&
              run_admit_plan(&plan, device, config, err));
    }
    device_destroy(device);
    plan_free(&plan);
    free(config);
    return ok || blame(sweep, row, err);
}

/* Makes a file's trace if no other row has, and checks that the row's machine can run it. */
static bool admit_file(void *context, size_t index, unsigned threads,
                       const struct progress *progress, struct error *err)
{
    (void)threads; /* the others are likely to be waiting for the same file */
    const struct survey *s = context;
    struct sweep *sweep = s->sweep;
    const size_t row = sweep_row(s->rows, index);
    if (!is_of_a_file(&sweep->points[row]))
        return true;
    struct config *config = malloc(sizeof *config);
    struct input input = {0};
    const struct performer performer =
        performer_for(sweep, config, sweep->request.engine.threads, progress);
    const bool ok = (config || fail_memory(err)) &&
                    experiment_load_config(&sweep->experiment, row, config, err) &&
                    sweep_open_source(sweep, row, &performer, &input, err) &&
                    run_admit(input.trace, config, progress, err);
    trace_close(input.trace);
    free(config);
    return ok || blame(sweep, row, err);
}

bool sweep_identify(struct sweep *sweep, const struct sweep_rows *rows,
                    const struct progress *progress, struct error *err)
{
    const struct engine_options *engine = &sweep->request.engine;
    struct survey s = {.sweep = sweep, .rows = rows};
    bool ok = build_identity(sweep->build, err) &&
              ((find_groups(&s) && (engine->sampling != SAMPLE_IF_LONG || choose_probes(&s))) ||
               fail_memory(err));
    const size_t count = sweep_row_count(sweep, rows);
    const struct tasks stages[] = {{count, "checking the points", check, &s},
                                   {count, "checking the kernels", admit_workload, &s},
                                   {s.probes.count, "sizing up the inputs", probe, &s},
                                   {count, "reading the inputs", admit_file, &s}};
    for (size_t i = 0; ok && i < COUNT_OF(stages); i++)
        ok = !stages[i].count || tasks_run(&stages[i], engine->threads, progress, err);
    for (size_t i = 0; ok && i < s.probes.count; i++)
        s.groups.items[s.group_of[s.probes.items[i].row]].is_long |= s.probes.items[i].is_long;
    for (size_t i = 0; ok && i < count; i++) {
        const size_t row = sweep_row(rows, i);
        const bool is_long = s.groups.items[s.group_of[row]].is_long;
        sweep->points[row].mode = engine->sampling != SAMPLE_IF_LONG ? engine->sampling
                                  : is_long                          ? SAMPLE_ALWAYS
                                                                     : SAMPLE_NEVER;
        make_key(sweep, row);
    }
    free(s.groups.items);
    free(s.group_of);
    free(s.probes.items);
    return ok;
}
