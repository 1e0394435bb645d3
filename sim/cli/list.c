/* `gpusim list`: the catalogue on a terminal, as JSON or as Markdown. */
#include "cli/list.h"

#include <string.h>

#include "base/bits.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/invocation.h"
#include "report/json.h"
#include "report/wrap.h"
#include "store/database.h"
#include "study/lab.h"

enum { INDENT = 4, NAMES_ROOM = 2048 };

static void print_config(FILE *out, const json_t *entry)
{
    fprintf(out, "%-10s %s\n", entry_text(entry, "name"), entry_text(entry, "help"));
}

static void print_lab(FILE *out, const json_t *entry)
{
    fprintf(out, "%-2d %-15s %s\n", (int)json_integer_value(json_object_get(entry, "number")),
            entry_text(entry, "name"), entry_text(entry, "help"));
}

static void print_workload(FILE *out, const json_t *entry)
{
    fprintf(out, "%s\n", entry_text(entry, "name"));
    print_wrapped(out, entry_text(entry, "help"), 2);
    const json_t *keys = json_object_get(entry, "keys");
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const json_t *key = json_array_get(keys, i);
        const char *preset = entry_text(key, "default");
        fprintf(out, "  %s%s%s\n", entry_text(key, "name"), *preset ? "=" : "", preset);
        print_wrapped(out, entry_text(key, "help"), INDENT + 2);
        if (json_array_size(json_object_get(key, "choices"))) {
            fprintf(out, "%*sOne of: ", INDENT + 2, "");
            entry_print_words(out, key, "choices", " ");
            fputc('\n', out);
        }
    }
    fputc('\n', out);
}

static const char *whose(const json_t *entry)
{
    return json_is_true(json_object_get(entry, "plugin")) ? "plug-in; "
           : !entry_has_word(entry, "machines", "gpu")    ? "CPU; "
           : entry_has_word(entry, "machines", "cpu")     ? "GPU and CPU; "
                                                          : "";
}

static void print_param(FILE *out, const json_t *entry)
{
    const bool has_value = json_is_string(json_object_get(entry, "value"));
    const char *unit = entry_text(entry, "unit");
    fprintf(out, "%s  (%s%s %s", entry_text(entry, "name"), whose(entry),
            has_value ? "now" : "default", entry_text(entry, has_value ? "value" : "default"));
    if (*entry_text(entry, "least"))
        fprintf(out, "; %s to %s%s%s", entry_text(entry, "least"), entry_text(entry, "most"),
                *unit ? " " : "", unit);
    fputs(")\n", out);
    print_wrapped(out, entry_text(entry, "help"), INDENT);
    print_wrapped(out, entry_text(entry, "cpu_help"), INDENT);
}

static void print_metric(FILE *out, const json_t *entry)
{
    fprintf(out, "%s  (%s%s; of each ", entry_text(entry, "name"), whose(entry),
            entry_text(entry, "unit"));
    entry_print_words(out, entry, "of", ", ");
    fputs(")\n", out);
    print_wrapped(out, entry_text(entry, "help"), INDENT);
    if (*entry_text(entry, "nsight"))
        fprintf(out, "%*sNsight Compute: %s\n", INDENT, "", entry_text(entry, "nsight"));
}

static void print_policy(FILE *out, const json_t *entry)
{
    fprintf(out, "%s  (", entry_text(entry, "name"));
    entry_print_words(out, entry, "keys", ", ");
    fputs(")\n", out);
    print_wrapped(out, entry_text(entry, "help"), INDENT);
}

static void print_run(FILE *out, const json_t *entry)
{
    const double seconds = json_number_value(json_object_get(entry, "time_us")) / 1e6;
    fprintf(out, "%4lld  %s %9s  %s on %s\n",
            (long long)json_integer_value(json_object_get(entry, "id")),
            entry_text(entry, "created"), quantity_rounded(seconds, DIM_SECONDS).text,
            entry_text(entry, "input"), entry_text(entry, "config"));
}

const struct list_kind list_kinds[LIST_KINDS] = {
    {"configs", catalogue_configs, print_config, NULL},
    {"workloads", catalogue_workloads, print_workload, markdown_workloads},
    {"params", catalogue_params, print_param, markdown_params},
    {"metrics", catalogue_metrics, print_metric, markdown_metrics},
    {"policies", catalogue_policies, print_policy, NULL},
    {"labs", catalogue_labs, print_lab, NULL},
    {"runs", NULL, print_run, NULL},
};

static const struct list_kind *kind_named(const char *name, struct error *err)
{
    for (size_t i = 0; i < LIST_KINDS; i++)
        if (strcmp(name, list_kinds[i].name) == 0)
            return &list_kinds[i];
    error_set(err, ST_BAD_INPUT, "there is no list of '%s'; expected", name);
    for (size_t i = 0; i < LIST_KINDS; i++)
        error_append(err, "%s %s", !i ? "" : i + 1 < LIST_KINDS ? "," : " or", list_kinds[i].name);
    return NULL;
}

static json_t *column_text(sqlite3_stmt *query, int column)
{
    char text[PATH_MAX];
    snprintf(text, sizeof text, "%s", database_text(query, column));
    text_clean(text, false);
    return json_string(text);
}

static bool read_runs(struct invocation *call, json_t **runs)
{
    struct database db = {0};
    bool ok = database_open(&db, options_database(&call->options), &call->progress, &call->err);
    if (ok) {
        sqlite3_stmt *query =
            database_query(&db,
                           "SELECT id, created, config, input, bound, (SELECT value FROM "
                           "run_metrics WHERE run_id = runs.id AND name = 'time_us') "
                           "FROM runs ORDER BY id",
                           0, 0);
        for (*runs = json_array(); database_row(&db, query);)
            *runs = json_with_item(
                *runs,
                json_pack("{sI so so so so sf}", "id", (json_int_t)sqlite3_column_int64(query, 0),
                          "created", column_text(query, 1), "config", column_text(query, 2),
                          "input", column_text(query, 3), "bound", column_text(query, 4), "time_us",
                          sqlite3_column_double(query, 5)));
        sqlite3_finalize(query);
        ok = !db.has_failed;
    }
    database_close(&db);
    return ok;
}

static bool mentions(const json_t *entry, const char *word)
{
    static const char *const fields[] = {"name", "help", "nsight", "config", "input"};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (strcasestr(entry_text(entry, fields[i]), word))
            return true;
    return false;
}

static void keep_matches(json_t *entries, const char *word)
{
    bool is_name = false;
    for (size_t i = 0; i < json_array_size(entries); i++)
        is_name |= strcmp(entry_text(json_array_get(entries, i), "name"), word) == 0;
    for (size_t i = json_array_size(entries); i-- > 0;) {
        const json_t *entry = json_array_get(entries, i);
        if (is_name ? strcmp(entry_text(entry, "name"), word) != 0 : !mentions(entry, word))
            json_array_remove(entries, i);
    }
}

/* The three long lists run to hundreds of lines, of which a terminal keeps only the last. */
static void print_ending(FILE *out, const struct list_kind *kind, const json_t *entries)
{
    if (kind->entries != catalogue_workloads) {
        fprintf(out, "\nTo see fewer, add a word: `gpusim list %s l2`.\n", kind->name);
        return;
    }
    char names[NAMES_ROOM] = "";
    for (size_t i = 0, at = 0; i < json_array_size(entries); i++, at = strlen(names))
        snprintf(names + at, sizeof names - at, "%s%s", i ? ", " : "",
                 entry_text(json_array_get(entries, i), "name"));
    fputs("These are all the workloads. For one's keys: `gpusim help gemm`.\n", out);
    print_wrapped(out, names, 2);
}

/* Free the entries whether or not this succeeds. */
static bool find_entries(const struct list_kind *kind, const char *word, struct invocation *call,
                         json_t **entries)
{
    const char *const *given = call->options.values;
    if (given[OPT_MARKDOWN] && (!kind->markdown || word))
        return fail(&call->err, "--markdown is for workloads, params and metrics, as a whole");
    if (given[OPT_CONFIG] && !kind->entries)
        return fail(&call->err, "for the runs on one config, write `gpusim list runs %s`",
                    given[OPT_CONFIG]);
    if (given[OPT_CONFIG] && !invocation_prepare(call, CHECK_NEVER))
        return false;
    if (kind->entries)
        *entries = kind->entries(given[OPT_CONFIG] ? &call->config : NULL, &call->plugins);
    else if (!read_runs(call, entries))
        return false;
    if (!*entries)
        return fail_memory(&call->err);
    if (word)
        keep_matches(*entries, word);
    return !word || json_array_size(*entries) || given[OPT_JSON] ||
           fail(&call->err, "none of the %s mentions '%s'", kind->name, word);
}

bool list_print(FILE *out, const char *what, const char *word, struct invocation *call)
{
    const char *const *given = call->options.values;
    const struct list_kind *kind = kind_named(what, &call->err);
    json_t *entries = NULL;
    const bool ok = kind && find_entries(kind, word, call, &entries);
    if (ok && given[OPT_MARKDOWN]) {
        kind->markdown(out, entries);
    } else if (ok && given[OPT_JSON] && call->options.verb == VERB_LIST) {
        fprintf(out, "{\"%s\": ", kind->name);
        json_dumpf(entries, out, 0); /* the caller finds any error in the stream */
        fputs("}\n", out);
    } else if (ok) {
        for (size_t i = 0; i < json_array_size(entries); i++)
            kind->print(out, json_array_get(entries, i));
        if (kind->markdown && !word)
            print_ending(out, kind, entries);
    }
    json_decref(entries);
    return ok;
}

bool command_list(struct invocation *call)
{
    const char *const *words = call->options.arguments.items;
    return list_print(stdout, words[0], call->options.arguments.count > 1 ? words[1] : NULL, call);
}
