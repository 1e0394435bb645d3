/* `gpusim explain`: which hardware change would help an input most. */
#include "study/explain.h"
#include "base/text.h"
#include "cli/invocation.h"
#include "store/store.h"

/* All the runs are stored, or none. */
static bool store(struct invocation *call, struct explanation *explanation, const char *path)
{
    struct database db;
    bool ok = database_begin(&db, path, &call->progress, &call->err);
    for (size_t i = 0; ok && i < explanation->count; i++) {
        struct variant *variant = &explanation->variants[i];
        ok = !variant->has_run || store_add(&db, &variant->result, &variant->run_id);
    }
    ok = ok && database_commit(&db);
    database_close(&db);
    for (size_t i = 0; !ok && i < explanation->count; i++)
        explanation->variants[i].run_id = 0;
    return ok;
}

static bool show(struct invocation *call, const struct explanation *explanation)
{
    terminal_clear(&call->terminal);
    if (call->options.values[OPT_JSON])
        return explanation_json(stdout, explanation, &call->err);
    explanation_print(stdout, explanation);
    return true;
}

bool command_explain(struct invocation *call)
{
    const struct options *options = &call->options;
    const char *database = options_database(options);
    if (!invocation_prepare(call, CHECK_ONLY_FAULTS) ||
        (database && !database_check(database, &call->progress, &call->err)))
        return false;
    char label[PATH_MAX];
    snprintf(label, sizeof label, "%s", options->arguments.items[0]);
    text_clean(label, false);
    struct explanation explanation = {
        .input = options->arguments.items[0],
        .label = label,
        .request = {call->performer, .engine = invocation_engine(call)}};
    bool ok = explain(&explanation, &call->err);
    if (explanation.opened.trace)
        invocation_warn_of_input(call, &explanation.opened);
    if (ok) { /* if the runs cannot be stored, they are still shown */
        const bool stored = !database || store(call, &explanation, database);
        ok = show(call, &explanation) && stored;
    }
    explanation_free(&explanation);
    return ok;
}
