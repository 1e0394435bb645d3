/* What gpusim says about its own commands: on a terminal, as a man page and as Markdown. */
#ifndef GPUSIM_CLI_HELP_H
#define GPUSIM_CLI_HELP_H

#include "cli/options_table.h"

enum { HELP_LINES = 4, HELP_LABEL = 64 };

struct wording {
    const char *value, *help;
};

/* In any of this text, `backticks` mark what is typed. A list ends at NULL, or when it is full. */
struct help_page {
    const char *usage[HELP_LINES]; /* each follows "gpusim " */
    const char *about;
    const char *examples[HELP_LINES]; /* tests/test_docs.py runs them */
    const char *manual;               /* a page in docs/ */
    struct wording own[OPT_COUNT];    /* where the option's row does not fit this command */
};

struct help_term {
    const char *name, *help;
};

extern const struct help_page help_pages[VERB_COUNT];
extern const char help_tagline[], help_input[];
extern const struct help_term help_statuses[], help_environment[]; /* each ends with NULL */

/* Gives the option's help, and its name and value in `label`; NULL if the command's omits it. */
const char *help_of_option(enum verb verb, enum option option, char label[HELP_LABEL]);

/* Ends an error about a command's usage with what to type. Returns false. */
bool help_advise(enum verb verb, struct error *err);

void help_as_man(FILE *out);
void help_as_markdown(FILE *out);

/* Prints what the last of a command line's `words` could become. See completions/gpusim.bash. */
void help_complete(char *const *words, size_t count, FILE *out);

#endif
