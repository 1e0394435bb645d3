/* Deals a launch's clusters to host threads. view.h says why that never changes a result. */
#include "exec/grid.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/team.h"
#include "exec/cluster.h"
#include "exec/races/hooks.h"

/* A batch is long enough to be worth waking threads for, and short enough to stay in cache. */
enum { BATCH_OPS = 1 << 17, MAX_BATCH = 1 << 13, MAX_RESIDENT_BLOCKS = 8192 };

/* Clusters that log more than this are not run side by side, which would multiply it. */
#define MAX_BATCH_LOG_WORDS (UINT64_C(1) << 24)
#define MAX_RESIDENT_BYTES (UINT64_C(2) << 30)

/* One host thread. */
struct worker {
    struct runner runner;
    struct cluster_state *cluster;
    struct bytes kept; /* what its clusters of this batch printed and logged */
    uint64_t ops, instructions;
};

struct execution {
    const struct grid *grid;
    const struct exec_options *options;
    struct worker *workers;
    struct log_patterns *patterns[MAX_THREADS];
    unsigned threads;
    uint64_t total, count, done; /* clusters: in the grid, to be run, and run so far */

    uint64_t vain_instructions, vain_words; /* spent polling since a cluster last ended */

    uint64_t batch, grain;
    atomic_uint_fast64_t taken, first_failure;
    atomic_bool interrupted, needs_order;
    struct kept_at {
        unsigned thread;
        size_t offset;
    } kept_at[MAX_BATCH];
    struct exec_outcome outcome;
    struct error *err;
};

/* A sample has the first cluster, the last, and one from each stretch between. */
static uint64_t cluster_number(const struct execution *run, uint64_t nth)
{
    const uint64_t stretch = run->total / run->count;
    if (run->count == run->total || nth == 0)
        return nth;
    return nth + 1 == run->count ? run->total - 1 : nth * stretch + hash_u64(nth) % stretch;
}

static bool report_progress(const struct execution *run, struct error *err)
{
    return progress_report(&run->options->progress, "executing",
                           (double)run->done / (double)run->count, err);
}

/* Lengths are whole words, so that logs stay aligned. */
static void keep(struct bytes *kept, const void *data, size_t size)
{
    put_fixed(kept, size, 8);
    put_bytes(kept, data, size);
    put_fixed(kept, 0, -size % 8);
}

static void keep_cluster(const struct execution *run, struct cluster_state *cluster,
                         struct worker *worker)
{
    keep(&worker->kept, cluster->printed.items, cluster->printed.count);
    for (struct block_state *block = cluster->blocks;
         block < cluster->blocks + cluster->block_count; block++) {
        put_fixed(&worker->kept, block->id, 8);
        for (unsigned w = 0; w < launch_warps(&run->grid->launch); w++) {
            const struct warp_state *warp = &block->warps[w];
            worker->ops += warp->executed + warp->toil;
            worker->instructions += warp->executed;
            if (run->options->record && !worker->runner.failed)
                keep(&worker->kept, warp->log.words.items,
                     warp->log.words.count * sizeof(uint64_t));
        }
    }
    worker->kept.failed |= cluster->printed.failed;
}

static const uint8_t *take_kept(struct scanner *in, size_t *size)
{
    *size = get_fixed(in, 8);
    return get_bytes(in, round_up(*size, 8));
}

/* Passes on what a cluster printed and, if it finished, its streams. */
static bool hand_over(const struct execution *run, const struct bytes *kept, size_t offset,
                      bool finished)
{
    const struct exec_options *options = run->options;
    if (kept->failed)
        return fail_memory(run->err);
    struct scanner in = scanner_over(kept->items + offset, kept->count - offset);
    size_t size;
    const uint8_t *text = take_kept(&in, &size);
    if (size && options->print)
        options->print(options->context, text, size);
    for (uint64_t b = 0; finished && options->record && b < volume(run->grid->launch.cluster);
         b++) {
        struct log_cursor cursors[MAX_BLOCK_WARPS];
        struct block block = {.id = get_fixed(&in, 8)};
        for (unsigned w = 0; w < launch_warps(&run->grid->launch); w++) {
            const void *words = take_kept(&in, &size);
            cursors[w] = log_cursor_over(words, size / sizeof(uint64_t), run->patterns);
            block.warps[w] = &cursors[w].cursor;
        }
        if (options->wants) {
            struct log_cursor unread[MAX_BLOCK_WARPS];
            const size_t bytes = launch_warps(&run->grid->launch) * sizeof *cursors;
            memcpy(unread, cursors, bytes);
            if (!options->wants(options->context, &block))
                continue;
            memcpy(cursors, unread, bytes);
        }
        if (!options->record(options->context, &block, run->err))
            return false;
    }
    return true;
}

/* False if it was cut short, because its result can no longer matter. */
static bool run_in_batch(struct execution *run, unsigned thread, uint64_t place)
{
    struct worker *worker = &run->workers[thread];
    cluster_begin(worker->cluster, &worker->runner, cluster_number(run, run->done + place));
    enum cluster_end end;
    while ((end = cluster_run(worker->cluster)) == CLUSTER_BUSY || end == CLUSTER_POLLING) {
        if (thread == 0 && !report_progress(run, run->err))
            run->interrupted = true;
        if (end == CLUSTER_POLLING || worker->cluster->log_words > MAX_BATCH_LOG_WORDS)
            run->needs_order = true;
        if (run->interrupted || run->needs_order || run->first_failure < place)
            return false;
    }
    if (end == CLUSTER_STUCK)
        cluster_report_deadlock(worker->cluster);
    run->kept_at[place] = (struct kept_at){thread, worker->kept.count};
    keep_cluster(run, worker->cluster, worker);
    if (end == CLUSTER_DONE)
        return true;
    for (uint_fast64_t first = run->first_failure;
         place < first && !atomic_compare_exchange_weak(&run->first_failure, &first, place);)
        continue;
    return false;
}

static void work(void *context, unsigned thread)
{
    struct execution *run = context;
    for (uint64_t first; (first = atomic_fetch_add(&run->taken, run->grain)) < run->batch;)
        for (uint64_t place = first; place < min_u64(first + run->grain, run->batch); place++)
            if (run->first_failure < place || !run_in_batch(run, thread, place))
                return;
}

static bool finish_batch(struct execution *run)
{
    const uint64_t failure = run->first_failure;
    uint64_t ops = 1;
    for (uint64_t place = 0; place < run->batch && place <= failure; place++) {
        const struct kept_at *at = &run->kept_at[place];
        if (!hand_over(run, &run->workers[at->thread].kept, at->offset, place < failure))
            return false;
    }
    if (failure < run->batch) {
        const struct runner *runner = &run->workers[run->kept_at[failure].thread].runner;
        *run->err = runner->error;
        run->outcome.fault = runner->fault;
        return false;
    }
    for (unsigned i = 0; i < run->threads; i++) {
        ops += run->workers[i].ops;
        run->outcome.instructions += run->workers[i].instructions;
    }
    run->done += run->batch;
    run->batch = min_u64(max_u64(run->batch * BATCH_OPS / ops, 4) * run->threads, MAX_BATCH);
    return report_progress(run, run->err);
}

/* Stops early, with clusters left to run, if they turn out to race, to wait or to be too large. */
static bool run_together(struct execution *run)
{
    struct view *views[MAX_THREADS];
    for (unsigned i = 0; i < run->threads; i++) {
        views[i] = &run->workers[i].runner.view;
        if (!view_make_private(views[i]) || !(run->workers[i].cluster = cluster_create(run->grid)))
            return fail_memory(run->err);
    }
    struct team *team = team_create(run->threads, work, run, run->err);
    bool ok = team != NULL;
    enum batch_end end = BATCH_MERGED;
    for (run->batch = run->threads; ok && end != BATCH_RACED && run->done < run->count;) {
        run->batch = min_u64(run->batch, run->count - run->done);
        run->grain = divide_up(run->batch, UINT64_C(16) * run->threads);
        run->taken = 0;
        run->first_failure = UINT64_MAX;
        for (struct worker *worker = run->workers; worker < run->workers + run->threads; worker++) {
            worker->kept.count = worker->ops = worker->instructions = 0;
            worker->runner.failed = false;
            forget_signals(&worker->runner); /* only shared memory's, so each block's own */
        }
        team_run(team);
        end = views_settle(views, run->threads, run->needs_order);
        ok = !run->interrupted && (end != BATCH_MERGED || finish_batch(run));
    }
    team_destroy(team);
    return ok;
}

typedef ARRAY(struct cluster_state *) cluster_list;

/* The first `*resident` clusters of the list are under way, and the rest are spare. */
static bool start_next(struct execution *run, cluster_list *clusters, size_t *resident)
{
    if (*resident == clusters->count) {
        struct cluster_state *more = cluster_create(run->grid);
        if (!more || !array_push(clusters, more)) { /* NOLINT(bugprone-sizeof-expression) */
            cluster_destroy(more, run->grid);
            return fail_memory(run->err);
        }
    }
    cluster_begin(clusters->items[*resident], &run->workers->runner,
                  cluster_number(run, run->done + *resident));
    ++*resident;
    return true;
}

/* Gives each resident cluster a turn. `*best` is the most hopeful way in which one ended. */
static bool run_residents(struct execution *run, struct cluster_state **clusters, size_t *resident,
                          enum cluster_end *best)
{
    struct worker *worker = run->workers;
    *best = CLUSTER_STUCK;
    for (size_t i = 0; i < *resident;) {
        struct cluster_state *cluster = clusters[i];
        const uint64_t changes = worker->runner.changes;
        const uint64_t instructions = cluster->instructions, log_words = cluster->log_words;
        worker->runner.has_residents = *resident > 1;
        enum cluster_end end = cluster_run(cluster);
        /* Clusters that only poll share one limit, or a large grid would multiply it. */
        if (end == CLUSTER_POLLING) {
            run->vain_instructions += cluster->instructions - instructions;
            run->vain_words += max_u64(cluster->log_words, log_words) - log_words;
            cluster_check_limits(cluster, run->vain_instructions, run->vain_words);
            end = worker->runner.failed ? CLUSTER_FAILED : end;
        } else if (end == CLUSTER_DONE) {
            run->vain_instructions = run->vain_words = 0;
        }
        const bool moved = end == CLUSTER_STUCK && worker->runner.changes != changes;
        *best = (enum cluster_end)min_u64(*best, moved ? CLUSTER_BUSY : end);
        if (end != CLUSTER_DONE && end != CLUSTER_FAILED) {
            i++;
            continue;
        }
        worker->kept.count = worker->instructions = 0;
        keep_cluster(run, cluster, worker);
        run->outcome.instructions += worker->instructions;
        if (!hand_over(run, &worker->kept, 0, end == CLUSTER_DONE) || end == CLUSTER_FAILED)
            return false;
        memmove(&clusters[i], &clusters[i + 1], (--*resident - i) * sizeof(struct cluster_state *));
        clusters[*resident] = cluster;
        run->done++;
    }
    return true;
}

/* One cluster after another. A later one starts early only when those under way wait for it. */
static bool run_alone(struct execution *run)
{
    const struct grid *grid = run->grid;
    const uint64_t most = !grid->code->watches
                              ? 1
                              : min_u64(MAX_RESIDENT_BLOCKS / volume(grid->launch.cluster),
                                        MAX_RESIDENT_BYTES / cluster_bytes(grid) + 1);
    struct runner *runner = &run->workers->runner;
    runner->view.is_private = runner->failed = false;
    forget_signals(runner);
    cluster_list clusters = {0};
    size_t resident = 0;
    bool ok = true;
    for (enum cluster_end best = CLUSTER_STUCK; ok && run->done < run->count;) {
        const uint64_t room = min_u64(most, run->count - run->done) - resident;
        const bool may_help =
            best == CLUSTER_POLLING || (best == CLUSTER_STUCK && grid->code->polls_global);
        if (room && (!resident || may_help)) {
            /* All poll again after each start, so starting them singly would be quadratic. */
            for (uint64_t more = min_u64(room, 1 + resident / 8); ok && more; more--)
                ok = start_next(run, &clusters, &resident);
        } else if (resident && best == CLUSTER_STUCK) {
            cluster_report_deadlock(clusters.items[0]);
            break;
        }
        ok = ok && run_residents(run, clusters.items, &resident, &best) &&
             (run->done % 64 && !resident ? true : report_progress(run, run->err));
    }
    if (runner->failed)
        *run->err = runner->error;
    run->outcome.fault = runner->fault;
    for (size_t i = 0; i < clusters.count; i++)
        cluster_destroy(clusters.items[i], grid);
    free(clusters.items);
    return ok && !runner->failed;
}

static bool prepare_workers(struct execution *run)
{
    run->workers = calloc_aligned(run->threads, sizeof *run->workers);
    for (unsigned i = 0; run->workers && i < run->threads; i++) {
        if (run->options->record &&
            !(run->patterns[i] = log_patterns_create(i, run->grid->code->program->ops.count)))
            return false;
        run->workers[i].runner.grid = run->grid;
        run->workers[i].runner.has_values = true;
        run->workers[i].runner.races = run->options->races;
        run->workers[i].runner.patterns = run->patterns[i];
        run->workers[i].runner.view.memory = run->grid->memory;
        run->workers[i].runner.view.launch_uses = run->options->uses;
    }
    return run->workers != NULL;
}

bool grid_execute(const struct grid *grid, const struct exec_options *options,
                  struct exec_outcome *outcome, struct error *err)
{
    const struct code *code = grid->code;
    const uint64_t room = MAX_RESIDENT_BYTES / cluster_bytes(grid);
    if (!room)
        return fail(
            err,
            "kernel %s: one block or cluster needs over %d GiB for its registers and local memory",
            kernel_short_name(code->routines->function->name).text,
            (int)(MAX_RESIDENT_BYTES >> 30));
    struct execution *run = calloc(1, sizeof *run);
    if (!run)
        return fail_memory(err);
    run->grid = grid;
    run->options = options;
    run->err = err;
    run->count = run->total = volume(grid->launch.grid) / volume(grid->launch.cluster);
    if (options->most_clusters && !options->races && !code->polls_global && !code->updates_global)
        run->count = min_u64(run->total, options->most_clusters);
    run->threads = code->polls_global || code->allocates || options->races
                       ? 1
                       : (unsigned)min_u64(max_u64(options->threads, 1), min_u64(run->count, room));
    for (size_t i = 0; i < grid->memory->regions.count; i++)
        grid->memory->regions.items[i].is_contested = false;

    bool ok = (prepare_workers(run) || fail_memory(err)) &&
              (run->threads == 1 || run_together(run)) &&
              (run->done == run->count || run_alone(run)) &&
              (!races_failed(options->races) || fail_memory(err));
    *outcome = run->outcome;
    outcome->allocates = code->allocates;
    outcome->sampled = run->count < run->total;
    for (unsigned i = 0; run->workers && i < run->threads; i++) {
        struct worker *worker = &run->workers[i];
        outcome->reordered |= worker->runner.reordered;
        cluster_destroy(worker->cluster, grid);
        view_free(&worker->runner.view);
        forget_signals(&worker->runner);
        free(worker->runner.product);
        bytes_free(&worker->kept);
        log_patterns_free(run->patterns[i]);
    }
    free(run->workers);
    free(run);
    return ok;
}
