/*
 * Shell completion, from the same tables as parsing. Each line that it prints is a whole word, a
 * tab and a description; or `:files`, if the shell should offer those too.
 */
#include "base/bits.h"
#include "base/text.h"
#include "cli/help.h"
#include "cli/list.h"
#include "study/lab.h"
#include "workload/workload.h"

struct completion {
    FILE *out;
    const char *word; /* as far as it is typed */
    const char *part; /* its end, which is being completed */
    enum verb verb;
    unsigned arguments; /* before the word */
};

static void offer(const struct completion *c, const char *name, const char *suffix,
                  const char *help)
{
    if (text_starts_with(name, c->part))
        fprintf(c->out, "%.*s%s%s\t%s\n", (int)(c->part - c->word), c->word, name, suffix, help);
}

/* With a key, only the entries that list it. Takes over the entries. */
static void offer_entries(const struct completion *c, json_t *entries, const char *suffix,
                          const char *key)
{
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        if (!key || entry_has_word(entry, "keys", key))
            offer(c, entry_text(entry, "name"), suffix, entry_text(entry, "help"));
    }
    json_decref(entries);
}

static void offer_files(const struct completion *c)
{
    if (c->part == c->word || c->part[-1] == '=')
        fputs(":files\n", c->out);
}

/* Goes past the last of any `separators`, if there is one. */
static void skip_to_last(struct completion *c, const char *separators)
{
    for (const char *at; (at = strpbrk(c->part, separators));)
        c->part = at + 1;
}

/* KEY=VALUE. The values that it knows are the policies. */
static void complete_setting(struct completion *c)
{
    char key[CONFIG_TEXT];
    snprintf(key, sizeof key, "%.*s", (int)strcspn(c->part, "="), c->part);
    const bool has_key = strchr(c->part, '=') != NULL;
    skip_to_last(c, "=,");
    if (has_key)
        offer_entries(c, catalogue_policies(NULL, NULL), "", key);
    else
        offer_entries(c, catalogue_params(NULL, NULL), "=", NULL);
}

static void offer_choices(const struct completion *c, const char *choices)
{
    while (*choices) {
        char choice[HELP_LABEL];
        snprintf(choice, sizeof choice, "%.*s", (int)strcspn(choices, " "), choices);
        offer(c, choice, "", "");
        choices += strlen(choice);
        choices += *choices == ' ';
    }
}

static void complete_input(struct completion *c)
{
    const struct workload *workload = strchr(c->part, ':') ? workload_named(c->part) : NULL;
    if (!workload) {
        offer_entries(c, catalogue_workloads(NULL, NULL), "", NULL);
        offer_files(c);
        return;
    }
    skip_to_last(c, ":,");
    const char *typed = c->part;
    skip_to_last(c, "=");
    for (const struct workload_key *key = workload->keys;
         key < workload->keys + MAX_WORKLOAD_KEYS && key->name; key++) {
        if (typed == c->part)
            offer(c, key->name, "=", key->help);
        else if (text_starts_with(typed, key->name) && typed[strlen(key->name)] == '=')
            offer_choices(c, key->choices);
    }
}

static void complete_config(struct completion *c)
{
    offer_files(c);
    skip_to_last(c, ",");
    offer_entries(c, catalogue_configs(NULL, NULL), "", NULL);
}

static void complete_value(struct completion *c, enum option option)
{
    const char *value = option_rows[option].value;
    if (option == OPT_CONFIG) {
        complete_config(c);
    } else if (option == OPT_SET || option == OPT_VARY || option == OPT_BASELINE) {
        complete_setting(c);
    } else if (option == OPT_INPUT) {
        complete_input(c);
    } else if (option == OPT_METRIC) {
        skip_to_last(c, ",");
        offer_entries(c, catalogue_metrics(NULL, NULL), "", NULL);
    } else if (text_starts_with(value, "FILE") || text_starts_with(value, "FOLDER")) {
        offer_files(c);
    }
}

static void offer_verbs(const struct completion *c)
{
    for (const struct verb_row *row = verb_rows; row < verb_rows + VERB_COUNT; row++)
        offer(c, row->name, "", row->help);
}

static void complete_argument(struct completion *c)
{
    if (c->verb == VERB_HELP) {
        offer_verbs(c);
        offer_entries(c, catalogue_workloads(NULL, NULL), "", NULL);
    } else if (c->verb == VERB_LIST) {
        for (size_t i = 0; !c->arguments && i < LIST_KINDS; i++)
            offer(c, list_kinds[i].name, "", "");
    } else if (c->verb == VERB_LAB) {
        offer_entries(c, catalogue_labs(NULL, NULL), "", NULL);
        offer_files(c);
    } else if (c->verb == VERB_DB && !c->arguments) {
        offer(c, "merge", "", verb_rows[VERB_DB].help);
    } else if (c->verb == VERB_COMPARE && strchr(c->part, ':')) {
        skip_to_last(c, ":,");
        complete_setting(c);
    } else if (c->verb == VERB_COMPARE) {
        complete_config(c);
    } else if (bit(c->verb) & TAKING_INPUTS) {
        complete_input(c);
    } else if (c->verb != VERB_REPORT) {
        offer_files(c);
    }
}

static void offer_options(const struct completion *c)
{
    for (enum option option = 0; option < OPT_COUNT; option++) {
        const struct option_row *row = &option_rows[option];
        char label[HELP_LABEL];
        const char *help = help_of_option(c->verb, option, label);
        if (!(row->verbs & bit(c->verb)))
            continue;
        offer(c, row->name, "", help ? help : row->help);
        if (row->alias)
            offer(c, row->alias, "", help ? help : row->help);
    }
}

/* Whether the word is an option that has a value, in itself or in the next word. */
static bool has_value(const char *word, enum option *option)
{
    char name[HELP_LABEL];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    return *word == '-' && option_named(name, option) && option_rows[*option].value;
}

void help_complete(char *const *words, size_t count, FILE *out)
{
    const char *word = count ? words[count - 1] : "";
    struct completion c = {.out = out, .word = word, .part = word, .verb = VERB_RUN};
    bool has_verb = false;
    enum option option;
    enum verb verb;
    for (size_t i = 0; i + 1 < count; i++) {
        if (strcmp(words[i], "--") == 0) {
            offer_files(&c);
            return;
        }
        if (has_value(words[i], &option) && !strchr(words[i], '=')) {
            if (++i + 1 < count)
                continue;
            complete_value(&c, option);
            return;
        }
        if (!has_verb && !c.arguments && verb_named(words[i], &verb)) {
            c.verb = verb;
            has_verb = true;
        } else {
            c.arguments += *words[i] != '-';
        }
    }
    if (has_value(word, &option) && strchr(word, '=')) {
        c.part = strchr(word, '=') + 1;
        complete_value(&c, option);
    } else if (*word == '-') {
        offer_options(&c);
    } else {
        if (count <= 1)
            offer_verbs(&c);
        if (count > 1 || *word) /* every workload and file would bury the commands */
            complete_argument(&c);
    }
}
