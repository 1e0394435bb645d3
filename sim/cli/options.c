#include "cli/options.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/bits.h"
#include "cli/help.h"
#include "cli/mistakes.h"

bool option_named(const char *name, enum option *option)
{
    for (*option = 0; *option < OPT_COUNT; ++*option) {
        const struct option_row *row = &option_rows[*option];
        if (strcmp(name, row->name) == 0 || (row->alias && strcmp(name, row->alias) == 0))
            return true;
    }
    return false;
}

bool verb_named(const char *name, enum verb *verb)
{
    for (*verb = 0; *verb < VERB_COUNT; ++*verb)
        if (strcmp(name, verb_rows[*verb].name) == 0)
            return true;
    return false;
}

/* `--report --json` has forgotten a name. Only flags for other programs may look like ours. */
static bool is_value(const char *word, enum option of)
{
    enum option other;
    return word && (of == OPT_NVCC || of == OPT_SBATCH || !option_named(word, &other));
}

/* Takes the option at argv[*at], with its value after an equals sign or in the next word. */
static bool take_option(struct options *options, char **argv, int *at, struct error *err)
{
    char name[64];
    const char *word = argv[*at], *equals = strchr(word, '=');
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    enum option option;
    if (!option_named(name, &option))
        return mistakes_fail_option(options, name, err);
    const char *wanted = option_rows[option].value;
    if (!wanted && equals)
        return fail(err, "%s takes no value", name);
    if (wanted && !equals && !is_value(argv[*at + 1], option))
        return fail(err, "%s needs a value: %s %s", name, name, wanted);
    const char *value = !wanted ? "" : equals ? equals + 1 : argv[++*at];
    options->values[option] = value;
    if (!array_push(&options->every, ((struct given_option){option, value})))
        return fail_memory(err);
    if (option == OPT_PLUGIN)
        return array_push(&options->plugins, value) || fail_memory(err);
    return option != OPT_SET || array_push(&options->overrides, value) || fail_memory(err);
}

static bool take_word(struct options *options, const char *word, struct error *err)
{
    enum verb verb;
    if (!options->verb_given && !options->arguments.count && verb_named(word, &verb)) {
        options->verb = verb;
        options->verb_given = true;
        return true;
    }
    if (word == options->typed[0] && mistakes_is_like_verb(word))
        return mistakes_fail_verb(word, err);
    return array_push(&options->arguments, word) || fail_memory(err);
}

static bool check_options(const struct options *options, struct error *err)
{
    static const enum option rivals[][2] = {
        {OPT_DB, OPT_NO_DB},           {OPT_NO_TIMING, OPT_OUTPUT},  {OPT_NO_TIMING, OPT_REPORT},
        {OPT_NO_TIMING, OPT_TIMELINE}, {OPT_CHECK, OPT_NO_CHECK},    {OPT_EXACT, OPT_SAMPLE},
        {OPT_JSON, OPT_DUMP},          {OPT_MAX_ERROR, OPT_TARGETS}, {OPT_ONCE, OPT_METRIC},
        {OPT_HANDOUT, OPT_COPY},       {OPT_HANDOUT, OPT_JSON},      {OPT_COPY, OPT_JSON},
        {OPT_HANDOUT, OPT_ANSWERS},    {OPT_COPY, OPT_ANSWERS},      {OPT_SLURM, OPT_NO_DB},
        {OPT_JSON, OPT_MARKDOWN},      {OPT_MAN, OPT_MARKDOWN}};
    const char *const *given = options->values;
    for (enum option option = 0; option < OPT_COUNT; option++)
        if (given[option] && !(option_rows[option].verbs & bit(options->verb)))
            return mistakes_fail_misplaced(options, option, err);
    for (size_t i = 0; i < COUNT_OF(rivals); i++)
        if (given[rivals[i][0]] && given[rivals[i][1]])
            return fail(err, "choose one of %s and %s", option_rows[rivals[i][0]].name,
                        option_rows[rivals[i][1]].name);
    for (enum option option = OPT_SLURM; option <= OPT_SLURM_TASK; option++)
        if (given[option] && !given[OPT_SLURM])
            return fail(err, "%s needs --slurm", option_rows[option].name);
    return true;
}

static bool check_nothing_is_missing(const struct options *options, struct error *err)
{
    const char *needs = verb_rows[options->verb].needs;
    if (needs && !options->arguments.count)
        error_set(err, ST_BAD_INPUT, "%s is missing", needs);
    else if ((bit(options->verb) & (RUN | EXEC | MEASURE | EXPLAIN)) &&
             !options->values[OPT_CONFIG])
        error_set(err, ST_BAD_INPUT,
                  "--config is missing; `gpusim list configs` shows the presets");
    else if (options->verb == VERB_TRACE && !options->values[OPT_OUTPUT])
        error_set(err, ST_BAD_INPUT, "-o is missing");
    else
        return true;
    return help_advise(options->verb, err);
}

bool options_parse(struct options *options, int argc, char **argv, struct error *err)
{
    *options = (struct options){.verb = VERB_RUN,
                                .typed = (const char *const *)argv + 1,
                                .typed_count = argc > 0 ? (size_t)argc - 1 : 0};
    bool only_words = false;
    for (int at = 1; at < argc; at++) {
        const char *word = argv[at];
        if (!only_words && strcmp(word, "--") == 0)
            only_words = true;
        else if (!(!only_words && word[0] == '-' ? take_option(options, argv, &at, err)
                                                 : take_word(options, word, err)))
            return false;
    }
    return options->values[OPT_HELP] || options->values[OPT_VERSION] ||
           (mistakes_check_program(options, err) && check_options(options, err) &&
            mistakes_check_words(options, err) && check_nothing_is_missing(options, err));
}

enum sampling options_sampling(const struct options *options)
{
    return options->values[OPT_EXACT]    ? SAMPLE_NEVER
           : options->values[OPT_SAMPLE] ? SAMPLE_ALWAYS
                                         : SAMPLE_IF_LONG;
}

const char *options_database(const struct options *options)
{
    const char *const *given = options->values;
    return given[OPT_NO_DB] ? NULL : given[OPT_DB] ? given[OPT_DB] : "gpusim.db";
}

void options_free(struct options *options)
{
    free(options->arguments.items);
    free(options->overrides.items);
    free(options->plugins.items);
    free(options->every.items);
}

bool options_number(const struct options *options, enum option option, uint64_t most, uint64_t *out,
                    struct error *err)
{
    const char *text = options->values[option];
    if (!text)
        return true;
    char *end;
    const double number = strtod(text, &end); /* so that 1e9 will do */
    if (*end || !(number >= 1 && number <= (double)most) || number != floor(number))
        return fail(err, "%s is '%s'; expected 1 to %" PRIu64, option_rows[option].name, text,
                    most);
    *out = (uint64_t)number;
    return true;
}

const char *option_name(enum option option)
{
    return option_rows[option].name;
}
