/* Turns a study file and the command line into one YAML document, and that into the points. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "run/input.h"
#include "study/sweep_sources.h"
#include "workload/launch_file.h"

enum { MAX_FILE_BYTES = 1 << 20, TOP = 1 /* the number of a document's first node */ };

/* Nodes from the command line are on line 0, which errors then leave out. */
static int from_command_line(yaml_document_t *document, int number)
{
    if (number)
        yaml_document_get_node(document, number)->start_mark.line = SIZE_MAX;
    return number;
}

static bool fail_without_line(const char *path, struct error *err)
{
    if (text_starts_with(err->text, path) && text_starts_with(err->text + strlen(path), ":0: ")) {
        const char *rest = err->text + strlen(path) + strlen(":0: ");
        memmove(err->text, rest, strlen(rest) + 1);
    }
    return false;
}

/* Each of these gives a node's number, or 0 on failure, and passes a 0 on. */
static int add_text(yaml_document_t *document, const char *text, size_t length)
{
    char *clean = strndup(text, length);
    if (!clean)
        return 0;
    text_clean(clean, false);
    const int number = yaml_document_add_scalar(document, NULL, (yaml_char_t *)clean, -1,
                                                *clean ? YAML_DOUBLE_QUOTED_SCALAR_STYLE
                                                       : YAML_PLAIN_SCALAR_STYLE);
    free(clean);
    return from_command_line(document, number);
}

static int add_list(yaml_document_t *document)
{
    return from_command_line(document,
                             yaml_document_add_sequence(document, NULL, YAML_ANY_SEQUENCE_STYLE));
}

static int add_mapping(yaml_document_t *document)
{
    return from_command_line(document,
                             yaml_document_add_mapping(document, NULL, YAML_ANY_MAPPING_STYLE));
}

static int append(yaml_document_t *document, int list, int item)
{
    return list && item && yaml_document_append_sequence_item(document, list, item) ? list : 0;
}

static int append_parts(yaml_document_t *document, int list, const char *text, size_t length,
                        char separator)
{
    for (const char *end = text + length, *stop; list && text <= end; text = stop + 1) {
        stop = memchr(text, separator, (size_t)(end - text));
        stop = stop ? stop : end;
        list = append(document, list, add_text(document, text, (size_t)(stop - text)));
    }
    return list;
}

/* The pair of that key, which may have an s after it; or NULL. */
static yaml_node_pair_t *find_pair(struct yaml_file *file, int mapping, const char *key,
                                   size_t length, bool may_be_plural)
{
    node *at = node_numbered(file, mapping);
    for (yaml_node_pair_t *pair = at->data.mapping.pairs.start; pair < at->data.mapping.pairs.top;
         pair++) {
        const char *name = node_text(node_numbered(file, pair->key));
        if (strncmp(name, key, length) == 0 &&
            (!name[length] || (may_be_plural && strcmp(name + length, "s") == 0)))
            return pair;
    }
    return NULL;
}

/* In place of what the file has for that key. */
static bool put(struct yaml_file *file, int mapping, const char *key, size_t length, int value)
{
    yaml_node_pair_t *pair = find_pair(file, mapping, key, length, mapping == TOP);
    const int name = pair ? pair->key : add_text(&file->document, key, length);
    if (pair && value)
        pair->value = value;
    return (value && name &&
            (pair || yaml_document_append_mapping_pair(&file->document, mapping, name, value))) ||
           fail_memory(file->err);
}

/* The number of the mapping under `vary`, which is made if need be. */
static int find_vary(struct yaml_file *file)
{
    const yaml_node_pair_t *pair = find_pair(file, TOP, "vary", strlen("vary"), false);
    if (pair && node_numbered(file, pair->value)->type == YAML_MAPPING_NODE)
        return pair->value;
    if (pair && !node_is_empty(node_numbered(file, pair->value)))
        return fail_node(file, node_numbered(file, pair->value), "vary needs {key: [values]}");
    const int vary = add_mapping(&file->document);
    return put(file, TOP, "vary", strlen("vary"), vary) ? vary : 0;
}

/* KEY=a,b,c, or KEY,KEY=a:x,b:y for keys that move together. */
static bool put_axis(struct yaml_file *file, const char *text)
{
    yaml_document_t *document = &file->document;
    const size_t length = strcspn(text, "=");
    if (!length || !text[length] || !text[length + 1])
        return fail(file->err, "--vary %.200s: expected KEY=A,B,C or a range, as in sm.count=1..8",
                    text);
    const bool has_keys = strcspn(text, ",: ") < length;
    int list = add_list(document);
    for (const char *at = text + length; *at; at += strcspn(at, ",")) {
        const size_t size = strcspn(++at, ",");
        list = append(document, list,
                      has_keys && memchr(at, ':', size)
                          ? append_parts(document, add_list(document), at, size, ':')
                          : add_text(document, at, size));
    }
    const int vary = find_vary(file);
    if (!vary)
        return false;
    const yaml_node_pair_t *old = find_pair(file, vary, text, length, false);
    if (old && node_numbered(file, old->value)->start_mark.line == SIZE_MAX)
        return fail(file->err, "--vary has %.*s twice; list all its values in one", (int)length,
                    text);
    return put(file, vary, text, length, list);
}

/* A word is split at commas, unless it `is_whole`. One config or input is no axis. */
static bool put_words(struct yaml_file *file, const char *key, struct words words,
                      bool (*is_whole)(const char *word))
{
    yaml_document_t *document = &file->document;
    if (!words.count)
        return true;
    int list = add_list(document);
    for (size_t i = 0; i < words.count; i++)
        list = append_parts(document, list, words.items[i], strlen(words.items[i]),
                            is_whole(words.items[i]) ? '\0' : ',');
    if (!list)
        return fail_memory(file->err);
    const yaml_node_pair_t *vary = find_pair(file, TOP, "vary", strlen("vary"), false);
    if (vary && node_numbered(file, vary->value)->type == YAML_MAPPING_NODE &&
        find_pair(file, vary->value, key, strlen(key), false))
        return put(file, vary->value, key, strlen(key), list);
    const yaml_node_pair_t *own = find_pair(file, TOP, key, strlen(key), true);
    node *items = node_numbered(file, list);
    const bool is_axis = node_length(items) > 1 ||
                         (own && node_numbered(file, own->value)->type != YAML_SCALAR_NODE);
    return put(file, TOP, key, strlen(key), is_axis ? list : *items->data.sequence.items.start);
}

static bool is_any(const char *word)
{
    return word != NULL;
}

static bool is_formula(const char *word)
{
    return strchr(word, '=') != NULL;
}

static bool put_request(struct yaml_file *file, const struct sweep_request *request,
                        struct words inputs)
{
    const bool has_columns = find_pair(file, TOP, "columns", strlen("columns"), false) != NULL;
    bool ok = put_words(file, "config", request->configs, file_exists) &&
              put_words(file, "input", inputs, is_any) &&
              put_words(file, "baseline", request->baselines, file_exists);
    for (size_t i = 0; ok && i < request->axes.count; i++)
        ok = put_axis(file, request->axes.items[i]);
    /* The file's plots may need its columns, so metrics from the command line follow them. */
    const char *key = has_columns ? "columns" : "metrics";
    const yaml_node_pair_t *own = find_pair(file, TOP, key, strlen(key), false);
    if (!ok || !request->metrics.count)
        return ok;
    int list = own && node_numbered(file, own->value)->type == YAML_SEQUENCE_NODE ? own->value
               : own ? append(&file->document, add_list(&file->document), own->value)
                     : add_list(&file->document);
    for (size_t i = 0; i < request->metrics.count; i++) {
        const char *word = request->metrics.items[i];
        list =
            append_parts(&file->document, list, word, strlen(word), is_formula(word) ? '\0' : ',');
    }
    return put(file, TOP, key, strlen(key), list);
}

/* Some studies look like an Accel-Sim trace's text, so their keys are looked for first. */
static bool has_study_key(const char *path)
{
    static const char *const keys[] = {"vary",   "config",  "configs",     "input",
                                       "inputs", "metrics", "experiments", NULL};
    struct error ignored;
    size_t size = 0;
    char *text = file_read_whole(path, MAX_FILE_BYTES, &size, &ignored);
    bool is_mapping;
    const bool found = text && yaml_has_top_key(text, size, keys, &is_mapping);
    free(text);
    return found;
}

/* Also true of a file that is meant to be a study, though it is missing or has errors. */
static bool is_study(const char *path)
{
    const char *suffix = strrchr(path_tail(path), '.');
    const bool is_yaml = suffix && (strcmp(suffix, ".yaml") == 0 || strcmp(suffix, ".yml") == 0);
    if (!file_exists(path))
        return is_yaml && !strchr(path, ':');
    return !input_is_file(path) || has_study_key(path) || (is_yaml && !launch_file_recognise(path));
}

/* A study is named after its file. */
static void name_after(char *name, size_t size, const char *path)
{
    snprintf(name, size, "%.*s", (int)strcspn(path_tail(path), "."), path_tail(path));
    for (char *letter = name; *letter; letter++)
        *letter = isalnum((unsigned char)*letter) ? *letter : '_';
    if (!*name)
        snprintf(name, size, "sweep");
}

static bool load_study(struct yaml_file *file)
{
    size_t size = 0;
    char *text = file_read_whole(file->path, MAX_FILE_BYTES, &size, file->err);
    node *top = text ? yaml_file_load(file, text, size) : NULL;
    free(text);
    if (!top)
        return false;
    const bool ok = (top->type == YAML_MAPPING_NODE ||
                     fail_node(file, top,
                               "this is neither an input nor a study, which has keys "
                               "such as `configs`, `inputs` and `vary`")) &&
                    (!node_has_key(file, top, "experiments") ||
                     fail_node(file, top,
                               "this is a lab; run it with `gpusim lab`, or copy one "
                               "experiment's keys to a file of their own"));
    if (!ok)
        yaml_document_delete(&file->document);
    return ok;
}

static bool start_document(struct yaml_file *file)
{
    if (!yaml_document_initialize(&file->document, NULL, NULL, NULL, 1, 1))
        return fail_memory(file->err);
    if (add_mapping(&file->document))
        return true;
    yaml_document_delete(&file->document);
    return fail_memory(file->err);
}

static bool read_experiment(struct sweep *sweep, struct error *err)
{
    struct words inputs = sweep->request.arguments;
    const bool has_file = inputs.count && is_study(inputs.items[0]);
    struct yaml_file file = {
        .err = err, .path = has_file ? inputs.items[0] : "", .kind = "a study"};
    inputs = (struct words){inputs.items + has_file, inputs.count - has_file};
    struct experiment *experiment = &sweep->experiment;
    char name[60];
    name_after(name, sizeof name, file.path);
    experiment->name = arena_text(&experiment->arena, name, strlen(name));
    experiment->path = file.path;
    experiment->is_sweep = true;
    experiment->plugins = sweep->request.plugins;
    if (!experiment->name)
        return fail_memory(err);
    if (!has_file && !sweep->request.configs.count && !sweep->request.axes.count)
        return fail(err, "expected a study file, or --config CONFIG --vary KEY=A,B,C INPUT");
    if (!(has_file ? load_study(&file) : start_document(&file)))
        return false;
    const bool ok = put_request(&file, &sweep->request, inputs) &&
                    experiment_read(experiment, &file, node_numbered(&file, TOP));
    yaml_document_delete(&file.document);
    return ok;
}

static bool expand(struct sweep *sweep, struct error *err)
{
    struct experiment *experiment = &sweep->experiment;
    struct assignment changes[MAX_CHANGES];
    const struct words *words = &sweep->request.changes;
    if (!changes_read(changes, words->items, words->count, &experiment->arena, err) ||
        !experiment_expand(experiment, changes, words->count, err))
        return false;
    for (unsigned i = 0; i < words->count; i++)
        if (!(experiment->changes_taken & bit(i)))
            return fail(err,
                        "--set %s would change nothing: the sweep varies that key already, or no "
                        "config or workload of it has one",
                        changes[i].key);
    for (size_t row = 0; row < experiment->point_count; row++) {
        if (!experiment->points[row].input) {
            error_set(err, ST_BAD_INPUT, "there is no input; name one, such as gemm:m=512");
            experiment_name_row(experiment, row, err);
            return false;
        }
    }
    return true;
}

bool sweep_read(struct sweep *sweep, const struct sweep_request *request, struct error *err)
{
    *sweep = (struct sweep){.request = *request};
    if (!read_experiment(sweep, err) || !expand(sweep, err))
        return fail_without_line(sweep->experiment.path, err);
    if (request->engine.sampling == SAMPLE_IF_LONG)
        sweep->request.engine.sampling = sweep->experiment.sampling;
    if (request->check == CHECK_IF_QUICK && sweep->experiment.checks_values)
        sweep->request.check = CHECK_ALWAYS;
    sweep->points = calloc(sweep->experiment.point_count, sizeof *sweep->points);
    sweep->sources = sources_create();
    return (sweep->points && sweep->sources) || fail_memory(err);
}

void sweep_free(struct sweep *sweep)
{
    sources_destroy(sweep->sources);
    free(sweep->points);
    free(sweep->means.items);
    experiment_free(&sweep->experiment);
}
