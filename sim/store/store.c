#include "store/store.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "base/table.h"
#include "stats/peaks.h"
#include "store/store_capture.h"

enum statement {
    ADD_METRIC,
    FIND_METRIC,
    ADD_RUN,
    ADD_SETTING,
    ADD_RUN_VALUE,
    ADD_KERNEL,
    ADD_KERNEL_VALUE,
    ADD_INSTRUCTION,
    ADD_INSTRUCTION_VALUE,
    ADD_LINK,
    ADD_DEVICE,
    ADD_SPAN,
    ADD_COPY,
    ADD_PEAK,
    ADD_RESOURCE,
    ADD_SOURCE,
    FIND_SOURCE,
    STATEMENT_COUNT
};

static const char *const statement_texts[STATEMENT_COUNT] = {
    [ADD_METRIC] = ("INSERT OR IGNORE INTO metrics (name, unit, definition, nsight) "
                    "VALUES (?, ?, ?, nullif(?, ''))"),
    [FIND_METRIC] = "SELECT id FROM metrics WHERE name = ?",
    [ADD_RUN] =
        ("INSERT INTO runs (version, config, config_yaml, input, input_hash, sampled, "
         "bound, verdict, check_status, check_max_error, check_tolerance, wall_s, threads, "
         "note, simulated_share, sampling_error, algorithm, protocol, machine, "
         "spans_left_out) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"),
    [ADD_SETTING] = "INSERT INTO run_config VALUES (?, ?, ?)",
    [ADD_RUN_VALUE] = "INSERT INTO run_values VALUES (?, ?, ?)",
    [ADD_KERNEL] = "INSERT INTO kernels VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, nullif(?, 0))",
    [ADD_KERNEL_VALUE] = "INSERT INTO kernel_values VALUES (?, ?, ?, ?)",
    [ADD_INSTRUCTION] = "INSERT INTO instructions VALUES (?, ?, ?, ?, ?, ?, ?)",
    [ADD_INSTRUCTION_VALUE] = "INSERT INTO instruction_values VALUES (?, ?, ?, ?, ?)",
    [ADD_LINK] = "INSERT INTO links VALUES (?, ?, ?, ?, ?, ?, ?)",
    [ADD_DEVICE] = "INSERT INTO devices VALUES (?, ?, ?, ?, ?, ?, ?)",
    [ADD_SPAN] = "INSERT INTO spans VALUES (?, ?, ?, ?, ?, ?, ?)",
    [ADD_COPY] = "INSERT INTO host_copies VALUES (?, ?, ?, ?, ?, ?)",
    [ADD_PEAK] = "INSERT INTO peaks VALUES (?, ?, ?, ?)",
    [ADD_RESOURCE] = "INSERT INTO resources VALUES (?, ?, ?, ?, ?)",
    [ADD_SOURCE] = "INSERT OR IGNORE INTO sources (hash, text) VALUES (?, ?)",
    [FIND_SOURCE] = "SELECT id FROM sources WHERE hash = ?",
};

struct store {
    struct database *db;
    sqlite3_stmt *statements[STATEMENT_COUNT];
    const struct result *result;
    int64_t run, *metric_ids;
    struct table source_ids; /* by the address of the text, which launches share */
};

#define insert(store, statement, ...) \
    database_insert((store)->db, (store)->statements[statement], __VA_ARGS__)

static bool find_id(struct store *store, enum statement which, const char *key, int64_t *id)
{
    sqlite3_stmt *find = store->statements[which];
    sqlite3_bind_text(find, 1, key, -1, SQLITE_STATIC);
    const bool ok = sqlite3_step(find) == SQLITE_ROW || database_fail(store->db);
    *id = sqlite3_column_int64(find, 0);
    sqlite3_reset(find);
    return ok;
}

static bool add_metrics(struct store *store)
{
    const struct plugins *plugins = store->result->config->plugins;
    for (size_t i = 0; i < metric_total(plugins); i++) {
        const struct metric row = metric_at(plugins, i), *metric = &row;
        if (!insert(store, ADD_METRIC, "ssss", metric->name, metric->unit, metric->help,
                    metric->nsight) ||
            !find_id(store, FIND_METRIC, metric->name, &store->metric_ids[i]))
            return false;
    }
    return true;
}

static char *config_as_yaml(const struct config *config)
{
    char *yaml = NULL;
    size_t size;
    FILE *out = open_memstream(&yaml, &size);
    if (out) {
        config_write(config, out);
        fclose(out);
    }
    return yaml;
}

static bool add_resources(struct store *store, int64_t kernel, const struct subject *subject)
{
    struct resource_use uses[RESOURCE_COUNT];
    rank_resources(subject, uses);
    bool ok = true;
    for (size_t i = 0; ok && i < RESOURCE_COUNT && uses[i].share > 0; i++)
        ok = insert(store, ADD_RESOURCE, "iissf", store->run, kernel, uses[i].name,
                    bound_names[uses[i].bound], uses[i].share);
    return ok;
}

static bool add_peaks(struct store *store)
{
    struct peak peaks[MAX_PEAKS];
    const size_t count = machine_peaks(store->result->config, peaks);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = insert(store, ADD_PEAK, "issf", store->run, bound_names[peaks[i].bound], peaks[i].name,
                    peaks[i].value);
    return ok;
}

/* A plug-in's hash is a setting too, so that runs of two versions of it can be told apart. */
static bool add_settings(struct store *store)
{
    const struct config *config = store->result->config;
    bool ok = true;
    for (unsigned id = 0; ok && id < config_key_count(config); id++)
        ok = !config_has_key(config, id) ||
             insert(store, ADD_SETTING, "iss", store->run, config_key(config, id),
                    config->settings[id].text);
    for (unsigned i = 0; ok && config->plugins && i < config->plugins->count; i++) {
        char key[PLUGIN_KEY];
        snprintf(key, sizeof key, "plugin.%s", config->plugins->items[i].is.name);
        ok = insert(store, ADD_SETTING, "iss", store->run, key, config->plugins->items[i].hash);
    }
    return ok;
}

/* Kernel 0 is the whole run. */
static bool add_values(struct store *store, int64_t kernel, const struct subject *subject)
{
    bool ok = true;
    for (size_t i = 0; ok && i < metric_total(subject->config->plugins); i++) {
        const struct metric metric = metric_at(subject->config->plugins, i);
        if (!metric_applies(&metric, subject))
            continue;
        const int64_t id = store->metric_ids[i];
        const double value = metric_value(&metric, subject);
        ok = kernel ? insert(store, ADD_KERNEL_VALUE, "iiif", store->run, kernel, id, value)
                    : insert(store, ADD_RUN_VALUE, "iif", store->run, id, value);
    }
    return ok;
}

static bool add_run(struct store *store)
{
    const struct result *result = store->result;
    const struct config *config = result->config;
    struct subject subject = run_subject(result);
    struct verdict verdict = run_verdict(result);
    const struct check_result *check = &result->check; /* a NaN is stored as NULL */
    char *yaml = config_as_yaml(config);
    bool ok =
        yaml
            ? insert(store, ADD_RUN, "sssssisssfffisffsssi", GPUSIM_VERSION, config->name, yaml,
                     result->input, result->input_hash, (int64_t)result->sampled.is_sampled,
                     bound_names[verdict.bound], verdict.text, check_status_name(check->status),
                     check->status ? check->max_error : NAN, check->status ? check->tolerance : NAN,
                     result->wall_seconds, (int64_t)result->threads, result->note,
                     result->sampled.share, result->sampled.error,
                     result->cluster.collectives.algorithm, result->cluster.collectives.protocol,
                     config_is_cpu(config) ? "cpu" : "gpu", (int64_t)result->cluster.spans_left_out)
            : fail_memory(store->db->err);
    free(yaml);
    store->run = sqlite3_last_insert_rowid(store->db->sqlite);
    return ok && add_settings(store) && add_values(store, 0, &subject) &&
           add_resources(store, 0, &subject) && add_peaks(store);
}

static bool add_copies(struct store *store)
{
    bool ok = true;
    for (size_t i = 0; ok && i < store->result->copies.count; i++) {
        const struct span *copy = &store->result->copies.items[i];
        ok = insert(store, ADD_COPY, "iiisff", store->run, (int64_t)copy->device,
                    (int64_t)copy->stream, copy->name, reported_us(copy->start),
                    reported_us(copy->end));
    }
    return ok;
}

static bool add_cluster(struct store *store)
{
    const struct cluster_stats *cluster = &store->result->cluster;
    bool ok = true;
    for (size_t i = 0; ok && i < cluster->links.count; i++) {
        const struct link_row *link = &cluster->links.items[i];
        ok = insert(store, ADD_LINK, "issifff", store->run, link->name, link->kind,
                    (int64_t)link->count, number_shortened(link->bytes),
                    number_shortened(link->peak / 1e9),
                    link_utilization(link, store->result->total.time));
    }
    for (size_t i = 0; ok && i < cluster->devices.count; i++) {
        const struct device_row *row = &cluster->devices.items[i];
        ok = insert(store, ADD_DEVICE, "iiiffff", store->run, (int64_t)row->device,
                    (int64_t)row->count, reported_us(row->compute), reported_us(row->exposed),
                    reported_us(row->idle), reported_us(row->overlapped));
    }
    for (size_t i = 0; ok && i < cluster->spans.count; i++) {
        const struct span *span = &cluster->spans.items[i];
        ok = insert(store, ADD_SPAN, "iiissff", store->run, (int64_t)span->device,
                    (int64_t)span->stream, span_kind_names[span->kind], span->name,
                    reported_us(span->start), reported_us(span->end));
    }
    return ok;
}

static bool add_instruction(struct store *store, int64_t kernel, int64_t id,
                            const struct instruction_stats *row)
{
    const struct op *op = &row->op;
    struct stats stats = {.ops = row->stats};
    struct subject subject = {store->result->config, .stats = &stats};
    bool ok = insert(store, ADD_INSTRUCTION, "iiiiiss", store->run, kernel, id, (int64_t)op->pc,
                     (int64_t)op->line, op_kind_names[op->kind], op_text(op).text);
    for (size_t i = 0; ok && i < metric_count; i++) {
        double value =
            metrics[i].scopes & OF_INSTRUCTION && metric_fits(&metrics[i], subject.config)
                ? metric_value(&metrics[i], &subject)
                : 0;
        ok = value == 0 || insert(store, ADD_INSTRUCTION_VALUE, "iiiif", store->run, kernel, id,
                                  store->metric_ids[i], value);
    }
    return ok;
}

/* Gives 0 for a kernel without source. */
static bool add_source(struct store *store, const char *text, int64_t *id)
{
    *id = (int64_t)table_get(&store->source_ids, (uintptr_t)text);
    if (*id || !*text)
        return true;
    char hash[SHA256_TEXT];
    sha256_of(text, strlen(text), hash);
    if (!insert(store, ADD_SOURCE, "ss", hash, text) || !find_id(store, FIND_SOURCE, hash, id))
        return false;
    uint64_t *known = table_put(&store->source_ids, (uintptr_t)text);
    if (known)
        *known = (uint64_t)*id;
    return known || fail_memory(store->db->err);
}

static bool add_kernel(struct store *store, size_t index)
{
    const struct kernel_result *entry = &store->result->kernels.items[index];
    const struct kernel_stats *kernel = &entry->kernel;
    struct subject subject = kernel_subject(store->result, index);
    struct verdict verdict = kernel_verdict(store->result, index);
    const int64_t id = (int64_t)index + 1;
    int64_t source;
    bool ok = add_source(store, entry->source_text, &source) &&
              insert(store, ADD_KERNEL, "iisissssssii", store->run, id, kernel->name,
                     (int64_t)kernel->stream, shape_text(kernel->launch.grid).text,
                     shape_text(kernel->launch.block).text,
                     occupancy_limit_names[kernel->occupancy.limit], bound_names[verdict.bound],
                     verdict.text, entry->source_name, (int64_t)kernel->device, source) &&
              add_resources(store, id, &subject) && add_values(store, id, &subject);
    for (uint32_t i = 0; ok && i < entry->op_count; i++) {
        struct instruction_stats row;
        ok = result_instruction(store->result, entry, i, &row, store->db->err) &&
             add_instruction(store, id, i, &row);
    }
    return ok;
}

bool store_add(struct database *db, const struct result *result, int64_t *run_id)
{
    struct store store = {db, .result = result,
                          .metric_ids =
                              calloc(metric_total(result->config->plugins), sizeof(int64_t))};
    bool ok = store.metric_ids || fail_memory(db->err);
    for (size_t i = 0; ok && i < STATEMENT_COUNT; i++) {
        store.statements[i] = database_prepare(db, statement_texts[i]);
        ok = store.statements[i] != NULL;
    }
    ok = ok && add_metrics(&store) && add_run(&store) && add_cluster(&store) &&
         add_copies(&store) && store_captures(db, store.run, &result->captures);
    for (size_t i = 0; ok && i < result->kernels.count; i++)
        ok = progress_report(db->progress, "storing", (double)i / (double)result->kernels.count,
                             db->err) &&
             add_kernel(&store, i);
    if (ok)
        *run_id = store.run;

    for (size_t i = 0; i < STATEMENT_COUNT; i++)
        sqlite3_finalize(store.statements[i]);
    table_free(&store.source_ids);
    free(store.metric_ids);
    return ok;
}

bool store_run(const char *path, const struct result *result, const struct progress *progress,
               int64_t *run_id, struct error *err)
{
    struct database db;
    int64_t run;
    const bool ok = database_begin(&db, path, progress, err) && store_add(&db, result, &run) &&
                    database_commit(&db);
    if (ok)
        *run_id = run;
    database_close(&db);
    return ok;
}
