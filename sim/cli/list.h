/* The things that `gpusim list` knows. */
#ifndef GPUSIM_CLI_LIST_H
#define GPUSIM_CLI_LIST_H

#include "report/catalogue.h"

enum { LIST_KINDS = 7 };

extern const struct list_kind {
    const char *name;
    catalogue *entries; /* NULL for the runs, which are in the database */
    void (*print)(FILE *out, const json_t *entry);
    void (*markdown)(FILE *out, const json_t *entries); /* may be NULL */
} list_kinds[LIST_KINDS];

struct invocation;

/* With a `word`, only the entry of that name, or else those that mention it. */
bool list_print(FILE *out, const char *what, const char *word, struct invocation *call);

#endif
