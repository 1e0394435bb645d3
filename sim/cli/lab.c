/* `gpusim lab`: runs a lab's experiments, prints their tables and writes their plots. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/files.h"
#include "cli/help.h"
#include "cli/invocation.h"
#include "cli/list.h"
#include "report/json.h"
#include "study/lab.h"

struct session {
    struct invocation *call;
    struct lab lab;
    struct answers answers;
    struct assignment changes[MAX_CHANGES];
    size_t change_count;
    struct arena arena;
    char folder[PATH_MAX];
    json_t *plots; /* of the present experiment, with --json */
};

/* Looks before it writes, so that no file of a student's is replaced. */
static bool copy_lab(struct session *s, const char *folder, struct error *err)
{
    if (!s->lab.is_built_in)
        return fail(err, "--copy is for the built-in labs, and %s is a file already", s->lab.path);
    snprintf(s->folder, sizeof s->folder, "%s", folder);
    bool ok = make_folder(s->folder, err);
    for (int writes = 0; writes < 2; writes++) {
        for (const struct built_in_lab_file *file = built_in_lab_files; ok && file->lab; file++) {
            char path[PATH_MAX];
            snprintf(path, sizeof path, "%s/%s", folder, file->name);
            if (strcmp(file->lab, s->lab.name) != 0)
                continue;
            ok = writes
                     ? write_file(path, file->text, strlen(file->text), err)
                     : !file_exists(path) || fail(err, "%s exists; copy to another folder", path);
            if (ok && writes)
                puts(path);
        }
    }
    return ok;
}

/* Finds every mistake that it can before anything runs. */
static bool prepare(struct session *s, struct error *err)
{
    const char *const *given = s->call->options.values;
    s->change_count = s->call->options.overrides.count;
    if (!changes_read(s->changes, s->call->options.overrides.items, s->change_count, &s->arena,
                      err) ||
        (given[OPT_ONLY] && !lab_keep_only(&s->lab, given[OPT_ONLY], err)))
        return false;
    uint64_t taken = 0;
    bool has_plots = false;
    for (size_t i = 0; i < s->lab.experiments.count; i++) {
        struct experiment *experiment = &s->lab.experiments.items[i];
        if (!experiment_expand(experiment, s->changes, s->change_count, err))
            return false;
        taken |= experiment->changes_taken;
        has_plots |= experiment->figure_count > 0;
    }
    for (unsigned i = 0; i < s->change_count; i++)
        if (!(taken & bit(i)))
            return fail(err,
                        "--set %s would change nothing: each experiment varies that key already, "
                        "or has none of that name. To change what is varied, edit the lab's "
                        "lab.yaml, which --copy gives you",
                        s->changes[i].key);
    if (given[OPT_OUTPUT])
        snprintf(s->folder, sizeof s->folder, "%s", given[OPT_OUTPUT]);
    else /* a changed run leaves the first plots to compare with */
        snprintf(s->folder, sizeof s->folder, "%s-plots%s", s->lab.name,
                 s->change_count ? "-changed" : "");
    return (!given[OPT_ANSWERS] ||
            answers_read(&s->answers, given[OPT_ANSWERS], &s->lab, !given[OPT_ONLY], err)) &&
           (!has_plots || make_folder(s->folder, err));
}

static bool save_plot(void *context, const char *name, const struct plot *plot, struct error *err)
{
    const struct session *s = context;
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s.svg", s->folder, name);
    const bool ok = write_plot(path, plot, err);
    text_clean(path, false);
    if (ok && !s->plots)
        printf("  Plot: %s\n", path);
    return ok && (!s->plots || json_array_append_new(s->plots, json_string(path)) == 0 ||
                  fail_memory(err));
}

static bool show_text(struct session *s, struct error *err)
{
    printf("Lab %s: %s\n", s->lab.name, s->lab.title);
    for (size_t i = 0; i < s->lab.experiments.count; i++) {
        const struct experiment *experiment = &s->lab.experiments.items[i];
        printf("\n%s: %s\n", experiment->name, experiment->title);
        for (unsigned j = 0; j < s->change_count; j++)
            printf("  %s %s=%s\n", experiment->changes_taken & bit(j) ? "With" : "Not changed by",
                   s->changes[j].key, s->changes[j].value);
        putchar('\n');
        experiment_print(stdout, experiment);
        if (!experiment_plot(experiment, save_plot, s, err))
            return false;
    }
    return true;
}

static bool show_json(struct session *s, unsigned threads, double seconds, struct error *err)
{
    bool ok = json_begin(stdout, json_pack("{ss ss}", "lab", s->lab.name, "title", s->lab.title),
                         "experiments", err);
    for (size_t i = 0; ok && i < s->lab.experiments.count; i++) {
        const struct experiment *experiment = &s->lab.experiments.items[i];
        json_t *item = experiment_json(experiment);
        s->plots = json_array();
        ok = (json_object_set_new(item, "plots", s->plots) == 0 || fail_memory(err)) &&
             experiment_plot(experiment, save_plot, s, err) &&
             json_item(stdout, json_incref(item), i, err);
        json_decref(item);
    }
    return ok &&
           json_end(stdout,
                    json_pack("{s{sf si}}", "host", "wall_s", seconds, "threads", (int)threads),
                    err);
}

static bool run_lab(struct session *s, struct error *err)
{
    struct invocation *call = s->call;
    const bool is_json = call->options.values[OPT_JSON] != NULL;
    const double start = wall_clock_seconds();
    if (!invocation_set_performer(call, CHECK_NEVER) || !prepare(s, err))
        return false;
    const struct engine_options engine = invocation_engine(call);
    bool ok = experiments_run(s->lab.experiments.items, s->lab.experiments.count, &engine,
                              &call->progress, err);
    terminal_clear(&call->terminal);
    ok = ok && (is_json ? show_json(s, engine.threads, wall_clock_seconds() - start, err)
                        : show_text(s, err));
    for (size_t i = 0; ok && i < s->lab.experiments.count; i++)
        ok = experiment_succeeded(&s->lab.experiments.items[i], err);
    ok = ok && answers_hold(&s->answers, err);
    if (ok && s->answers.claims.count && !is_json)
        printf("\nEvery claim in %s holds (%zu).\n", s->answers.path, s->answers.claims.count);
    return ok;
}

bool command_lab(struct invocation *call)
{
    const char *const *given = call->options.values;
    struct error *err = &call->err;
    if (!call->options.arguments.count) {
        if (list_print(stderr, "labs", NULL, call))
            error_set(err, ST_BAD_INPUT, "name one of those labs, or a folder of your own");
        return help_advise(VERB_LAB, err);
    }
    struct session session = {.call = call, .lab.plugins = &call->plugins};
    const bool ok = lab_open(&session.lab, call->options.arguments.items[0], err) &&
                    (given[OPT_HANDOUT] ? lab_print_handout(stdout, &session.lab, err)
                     : given[OPT_COPY]  ? copy_lab(&session, given[OPT_COPY], err)
                                        : run_lab(&session, err));
    answers_free(&session.answers);
    lab_free(&session.lab);
    arena_free(&session.arena);
    return ok;
}
