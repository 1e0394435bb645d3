#include "study/sweep_sources.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/table.h"
#include "run/llm.h"
#include "run/simulate.h"

/* Each is an open file. Any more are made again for each point. */
enum { MOST_KEPT = 128 };

struct sources {
    pthread_mutex_t lock;
    struct table by_recipe; /* gives a source's number, from 1 */
    ARRAY(struct source *) all;
    atomic_uint kept;
};

struct sources *sources_create(void)
{
    struct sources *sources = calloc(1, sizeof *sources);
    if (sources)
        pthread_mutex_init(&sources->lock, NULL);
    return sources;
}

void sources_destroy(struct sources *sources)
{
    if (!sources)
        return;
    for (size_t i = 0; i < sources->all.count; i++) {
        struct source *source = sources->all.items[i];
        if (source->fd >= 0)
            close(source->fd);
        pthread_mutex_destroy(&source->lock);
        free(source->notes);
        free(source);
    }
    free(sources->all.items);
    table_free(&sources->by_recipe);
    pthread_mutex_destroy(&sources->lock);
    free(sources);
}

static struct source *find_or_add(struct sources *sources, struct input_recipe recipe)
{
    const uint64_t known = table_get(&sources->by_recipe, recipe.hash);
    if (known)
        return sources->all.items[known - 1];
    struct source *source = calloc(1, sizeof *source);
    uint64_t *number = source && array_reserve(&sources->all, 1) /* NOLINT(bugprone-sizeof-*) */
                           ? table_put(&sources->by_recipe, recipe.hash)
                           : NULL;
    if (!number) {
        free(source);
        return NULL;
    }
    *source = (struct source){.recipe = recipe, .fd = -1};
    pthread_mutex_init(&source->lock, NULL);
    sources->all.items[sources->all.count++] = source;
    *number = sources->all.count;
    return source;
}

bool sweep_find_source(struct sweep *sweep, size_t row, const struct config *config,
                       struct error *err)
{
    const char *name = sweep->experiment.points[row].input;
    struct input_recipe recipe;
    if (sweep->points[row].source)
        return true;
    if (llm_is_named(name))
        return simulate_check_input(name, config, err);
    if (!input_find_recipe(name, config, &recipe, err))
        return false;
    pthread_mutex_lock(&sweep->sources->lock);
    struct source *source = sweep->points[row].source = find_or_add(sweep->sources, recipe);
    if (source)
        source->users++;
    pthread_mutex_unlock(&sweep->sources->lock);
    return source || fail_memory(err);
}

/* Bytes cost lookups in the caches, and so do the tiles that feed matrix products. */
static double effort_of(const struct trace *trace)
{
    const double per_byte = 0.1, per_product = 0.001;
    double effort = 0;
    for (size_t i = 0; i < trace->commands.count; i++)
        effort += (double)trace->commands.items[i].instructions;
    for (unsigned i = 0; i < trace->plan_count; i++) {
        const struct plan *plan = &trace->plans[i].plan;
        effort += per_product * plan->products;
        for (size_t j = 0; j < plan->launches.count; j++)
            effort +=
                per_byte * plan->launches.items[j].work.bytes * plan->launches.items[j].repeat;
    }
    return effort;
}

static bool describe(struct source *source, const struct input *input, struct error *err)
{
    const struct trace *trace = input->trace;
    memcpy(source->hash, trace->hash, sizeof source->hash);
    source->effort = effort_of(trace);
    source->check = input->check;
    size_t size;
    FILE *out = trace->note_count ? open_memstream(&source->notes, &size) : NULL;
    for (unsigned i = 0; out && i < trace->note_count; i++)
        fprintf(out, "%s\n", trace->notes[i]);
    return !trace->note_count || (out && fclose(out) == 0) || fail_memory(err);
}

static bool make(struct sources *sources, struct source *source, const char *name,
                 struct performer performer, struct input *input, struct error *err)
{
    /* A user's own kernels are worth checking, as that is done just once. */
    if (performer.mode == CHECK_IF_QUICK && !source->recipe.is_launch_file)
        performer.mode = CHECK_NEVER;
    if (!input_open(input, &name, 1, &performer, false, err) ||
        !input_check_values(input, &performer, err) ||
        (!*source->hash && !describe(source, input, err)))
        return false;
    if (source->recipe.is_file && strcmp(source->hash, input->trace->hash) != 0)
        return fail_host(err, "%s changed while the sweep ran", name);
    if (sources->kept < MOST_KEPT) {
        source->fd = fcntl(input->trace->file.fd, F_DUPFD_CLOEXEC, 0);
        sources->kept += source->fd >= 0;
    }
    return true;
}

bool sweep_open_source(struct sweep *sweep, size_t row, const struct performer *performer,
                       struct input *input, struct error *err)
{
    struct source *source = sweep->points[row].source;
    const char *name = sweep->experiment.points[row].input;
    *input = (struct input){0};
    while (pthread_mutex_trylock(&source->lock) != 0) {
        if (!progress_report(&performer->progress, "waiting", 0, err))
            return false;
        nanosleep(&(struct timespec){.tv_nsec = 500000}, NULL);
    }
    /* The caller's claim on the source keeps `fd` open, so it can be read without the lock. */
    const int fd = source->fd;
    const bool ok = fd >= 0 || make(sweep->sources, source, name, *performer, input, err);
    input->check = source->check;
    pthread_mutex_unlock(&source->lock);
    input->is_stored = false; /* its values have been checked */
    return ok && (fd < 0 || input_reopen(input, fd, name, performer, err));
}

void sweep_release_source(struct sweep *sweep, size_t row)
{
    struct source *source = sweep->points[row].source;
    if (!source)
        return;
    pthread_mutex_lock(&source->lock);
    if (source->users && !--source->users && source->fd >= 0) {
        close(source->fd);
        source->fd = -1;
        sweep->sources->kept--;
    }
    pthread_mutex_unlock(&source->lock);
}

void sweep_warn(FILE *out, const struct sweep *sweep)
{
    for (size_t i = 0; i < sweep->sources->all.count; i++)
        for (const char *note = sweep->sources->all.items[i]->notes; note && *note;
             note += strcspn(note, "\n") + 1)
            fprintf(out, "gpusim: warning: %.*s\n", (int)strcspn(note, "\n"), note);
}
