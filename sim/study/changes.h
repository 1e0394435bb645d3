/* The hardware changes that `gpusim explain` tries: a resource doubled, or a delay halved. */
#ifndef GPUSIM_STUDY_CHANGES_H
#define GPUSIM_STUDY_CHANGES_H

#include "stats/result.h"

enum { MAX_VARIANTS = 32, MAX_CHANGED_KEYS = 8, CHANGED_TEXT = 96 };

struct change {
    const char *name;  /* for scripts */
    const char *words; /* can start a sentence, once its first letter is raised */
    unsigned needs;
    const char *doubled, *halved; /* keys, with spaces between */
};

/* Each is KEY=VALUE, as --set takes it. */
struct changed_keys {
    char texts[MAX_CHANGED_KEYS][CHANGED_TEXT];
    size_t count;
};

/* Lists the changes to parts that this run's machine has. */
size_t changes_for(const struct result *baseline, const struct change *found[MAX_VARIANTS]);

void change_keys(const struct change *change, const struct result *baseline,
                 struct changed_keys *keys);

/*
 * A delay that is written in the other clock domain's unit would move with the SM clock. This gives
 * it in its own unit, as KEY=VALUE, or is false if it is written so already.
 */
bool pin_delay(const struct config *config, enum param_id id, char text[CHANGED_TEXT]);

#endif
