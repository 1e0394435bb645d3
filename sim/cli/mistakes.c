#include "cli/mistakes.h"

#include <string.h>
#include <unistd.h>

#include "base/bits.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/help.h"
#include "config/presets.h"
#include "run/input.h"
#include "run/llm.h"
#include "workload/workload.h"

enum { NEAR_MISS = 2 }; /* the most wrong letters for which a name is suggested */

void append_for_shell(struct error *err, const char *word)
{
    if (!word[strcspn(word, " \t'\"\\$`&|;<>()*?[]{}#~!")]) {
        error_append(err, " %s", word);
        return;
    }
    error_append(err, " '");
    for (; *word; word++)
        error_append(err, *word == '\'' ? "'\\%c'" : "%c", *word);
    error_append(err, "'");
}

static bool is_on_disk(const char *word)
{
    return file_exists(word) || folder_exists(word);
}

static bool has_suffix(const char *path, const char *suffix)
{
    const char *dot = strrchr(path, '.');
    return dot && strcmp(dot, suffix) == 0;
}

/* `setting` is KEY or KEY=VALUE. */
static bool has_key(const struct workload *workload, const char *setting)
{
    const size_t length = strcspn(setting, "=");
    for (size_t i = 0; workload && i < MAX_WORKLOAD_KEYS && workload->keys[i].name; i++)
        if (strncmp(workload->keys[i].name, setting, length) == 0 &&
            !workload->keys[i].name[length])
            return true;
    return false;
}

static bool is_config_key(const char *setting)
{
    return strcspn(setting, ".") < strcspn(setting, "=");
}

/* The first workload on the whole command line, if the command takes one. */
static const struct workload *typed_workload(const struct options *options)
{
    for (size_t i = 0; (bit(options->verb) & TAKING_INPUTS) && i < options->typed_count; i++)
        if (workload_named(options->typed[i]))
            return workload_named(options->typed[i]);
    return NULL;
}

static bool advise_key(const struct workload *workload, const char *setting, struct error *err)
{
    error_append(err, "; a workload's keys follow a colon, with commas and no spaces: %s:%s%s",
                 workload->name, setting, strchr(setting, '=') ? "" : "=VALUE");
    return false;
}

bool mistakes_is_like_verb(const char *word)
{
    if (word[strspn(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ")] ||
        is_on_disk(word) || preset_named(word))
        return false;
    struct nearest nearest = {.word = word};
    for (const struct workload *const *workload = workloads; *workload; workload++)
        nearest_offer(&nearest, (*workload)->name);
    const char *workload = nearest.best;
    for (enum verb verb = 0; verb < VERB_COUNT; verb++)
        nearest_offer(&nearest, verb_rows[verb].name);
    return nearest.best != workload || nearest.distance > NEAR_MISS;
}

bool mistakes_fail_verb(const char *word, struct error *err)
{
    struct nearest nearest = {.word = word};
    for (enum verb verb = 0; verb < VERB_COUNT; verb++)
        nearest_offer(&nearest, verb_rows[verb].name);
    nearest_offer(&nearest, option_name(OPT_VERSION));
    if (nearest.distance <= NEAR_MISS && nearest.distance < strlen(word))
        return fail(err, "unknown command '%s'; did you mean `gpusim %s`?", word, nearest.best);
    return fail(err, "unknown command '%s'; `gpusim --help` lists them", word);
}

/* Of this command's options. A single letter means the first that starts with it. */
static const char *option_like(const char *name, enum verb verb)
{
    const char *bare = name + strspn(name, "-");
    struct nearest nearest = {.word = name};
    for (enum option option = 0; option < OPT_COUNT; option++) {
        const char *known = option_name(option);
        if (!(option_rows[option].verbs & bit(verb)))
            continue;
        if (strlen(bare) == 1 && known[strspn(known, "-")] == *bare)
            return known;
        nearest_offer(&nearest, known);
    }
    return strlen(bare) > 1 && nearest.distance <= NEAR_MISS ? nearest.best : NULL;
}

bool mistakes_fail_option(const struct options *options, const char *name, struct error *err)
{
    const char *bare = name + strspn(name, "-"), *like = option_like(name, options->verb);
    error_set(err, ST_BAD_INPUT, "unknown option %s", name);
    if (options->verb == VERB_EXEC && options->arguments.count)
        error_append(err, "; if it is the program's, put -- before the program");
    else if (has_key(typed_workload(options), bare))
        advise_key(typed_workload(options), bare, err);
    else if (is_config_key(bare))
        error_append(err, "; for a config's key, write --set %s=VALUE", bare);
    else if (like)
        error_append(err, "; did you mean %s?", like);
    else
        error_append(err, "; `gpusim help %s` shows the options", verb_rows[options->verb].name);
    return false;
}

bool mistakes_fail_misplaced(const struct options *options, enum option option, struct error *err)
{
    error_set(err, ST_BAD_INPUT, "`gpusim %s` does not take %s, which is for",
              verb_rows[options->verb].name, option_name(option));
    const char *before = " ";
    for (enum verb verb = 0; verb < VERB_COUNT; verb++) {
        if (!(option_rows[option].verbs & bit(verb)))
            continue;
        error_append(err, "%s`%s`", before, verb_rows[verb].name);
        before = ", ";
    }
    error_append(err, "; see `gpusim help %s`", verb_rows[options->verb].name);
    return false;
}

static bool is_executable(const char *path)
{
    struct error ignored;
    char start[4];
    uint64_t size;
    const int fd = file_open(path, &size, &ignored);
    const bool is_elf =
        fd >= 0 && file_read_at(fd, 0, start, sizeof start) && memcmp(start, "\177ELF", 4) == 0;
    if (fd >= 0)
        close(fd);
    return is_elf;
}

bool mistakes_check_program(const struct options *options, struct error *err)
{
    if (!(bit(options->verb) & TAKING_INPUTS) || !options->arguments.count)
        return true;
    const char *path = options->arguments.items[0], *config = options->values[OPT_CONFIG];
    const bool is_source = has_suffix(path, ".cu");
    if (!file_exists(path) || workload_named(path) ||
        (is_source ? input_is_file(path) : !is_executable(path)))
        return true;
    error_set(err, ST_BAD_INPUT, "%s is %s, run it with\n  gpusim exec --config", path,
              is_source ? "CUDA source. If it has a main" : "a program; to simulate its kernels");
    append_for_shell(err, config ? config : "h100");
    error_append(err, "%s --", options->verb == VERB_RUN ? "" : " -o trace.bin");
    append_for_shell(err, path);
    if (bit(options->verb) & (SWEEP | EXPLAIN | INFO))
        error_append(err, "\nand then give `gpusim %s` that trace.", verb_rows[options->verb].name);
    if (is_source)
        error_append(err, "\nKernels alone need a launch file: see docs/launch-files.md.");
    return false;
}

/* What was typed `back` words before an argument, or "". */
static const char *word_before(const struct options *options, const char *word, size_t back)
{
    for (size_t i = back; i < options->typed_count; i++)
        if (options->typed[i] == word)
            return options->typed[i - back];
    return "";
}

/* Says where an argument belongs, if it is no input. */
static bool advise_word(const struct options *options, const char *word, struct error *err)
{
    const char *before = word_before(options, word, 1);
    if (is_on_disk(word) || workload_named(word))
        return false;
    if (strchr(word, '=') && word[1] && is_config_key(word))
        error_append(err, "; for a config's key, write --set %s", word);
    else if (strchr(word, '=') && word[1] && typed_workload(options))
        advise_key(typed_workload(options), word, err);
    else if (strcmp(word_before(options, word, 2), option_name(OPT_SET)) == 0)
        error_append(err, "; --set takes one word, with no spaces, as l2.size=25MiB");
    else if (strcmp(before, option_name(OPT_JSON)) == 0)
        error_append(err, "; to keep the JSON, write --json > %s", word);
    else
        return false;
    return true;
}

static bool fail_too_many(const struct options *options, struct error *err)
{
    const char *const *words = options->arguments.items;
    const size_t most = verb_rows[options->verb].most_arguments;
    if (!(bit(options->verb) & TAKING_INPUTS)) {
        error_set(err, ST_BAD_INPUT, "'%s' is one argument too many", words[most]);
        return help_advise(options->verb, err);
    }
    error_set(err, ST_BAD_INPUT, "expected one input, found '%s' and '%s'", words[0], words[1]);
    if (!advise_word(options, words[0], err) && !advise_word(options, words[1], err))
        error_append(err, "; `gpusim sweep` takes several, and `gpusim --help` lists the commands");
    return false;
}

static bool check_argument(const struct options *options, const char *word, struct error *err)
{
    if (is_on_disk(word))
        return true;
    if ((bit(options->verb) & (TAKING_INPUTS | VALIDATE)) && preset_named(word) &&
        !options->values[OPT_CONFIG])
        return fail(err, "%s is a config; write --config %s", word, word);
    if (!(bit(options->verb) & (TRACE | INFO | MEASURE)) || !llm_is_named(word))
        return true;
    error_set(err, ST_BAD_INPUT,
              "an LLM's step is put together from its kernels' times, so it has no trace. Run\n"
              "  gpusim --config dgx-h100");
    append_for_shell(err, word);
    error_append(err,
                 "\nThe summary names its heaviest kernels, and --json names them all. Each is a "
                 "workload\nthat `gpusim %s` takes.",
                 verb_rows[options->verb].name);
    return false;
}

bool mistakes_check_words(const struct options *options, struct error *err)
{
    for (size_t i = 0; i < options->arguments.count; i++)
        if (!check_argument(options, options->arguments.items[i], err))
            return false;
    if (options->arguments.count > verb_rows[options->verb].most_arguments)
        return fail_too_many(options, err);

    /* Only a sweep's --set reaches its workloads. */
    const struct workload *workload = options->verb == VERB_SWEEP ? NULL : typed_workload(options);
    for (size_t i = 0; i < options->overrides.count; i++) {
        if (has_key(workload, options->overrides.items[i])) {
            error_set(err, ST_BAD_INPUT, "--set is for a config's keys");
            return advise_key(workload, options->overrides.items[i], err);
        }
    }
    const char *folder = options->verb == VERB_SWEEP ? options->values[OPT_OUTPUT] : NULL;
    if (folder && !folder_exists(folder) &&
        (has_suffix(folder, ".csv") || has_suffix(folder, ".html")))
        return fail(err, "a sweep's -o names a folder for plots; write %s %s",
                    option_name(has_suffix(folder, ".csv") ? OPT_CSV : OPT_REPORT), folder);
    return true;
}

void mistakes_warn_of_repeats(const struct options *options, FILE *out)
{
    for (size_t i = 0; options->verb != VERB_SWEEP && i < options->every.count; i++) {
        const enum option option = options->every.items[i].option;
        const char *value = options->every.items[i].value, *last = options->values[option];
        if ((option == OPT_CONFIG || option == OPT_INPUT || option == OPT_SUITE ||
             option == OPT_MATCH) &&
            strcmp(value, last) != 0)
            fprintf(out, "gpusim: warning: only the last %s counts, so %s is left out\n",
                    option_name(option), value);
    }
}

/* The config's reader knows nothing of commands, so it cannot say where a list belongs. */
void mistakes_add_advice(const struct options *options, struct error *err)
{
    const char *config = options->values[OPT_CONFIG];
    if (err->status != ST_BAD_INPUT || !(bit(options->verb) & (RUN | EXPLAIN | SWEEP)))
        return;
    if (options->verb != VERB_SWEEP && config && strchr(config, ',') && !is_on_disk(config) &&
        strstr(err->text, config))
        error_append(err, "\nFor several configs, use `gpusim compare` or `gpusim sweep`.");
    for (size_t i = 0; i < options->overrides.count; i++) {
        const char *setting = options->overrides.items[i];
        if (strchr(setting, ',') && strstr(err->text, setting))
            error_append(err, "\nEach key needs its own --set. To try several values of one, use "
                              "`gpusim sweep --vary`.");
    }
}
