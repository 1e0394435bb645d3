/* Runs an input again under each hardware change, and ranks the speed-ups that result. */
#ifndef GPUSIM_STUDY_EXPLAIN_H
#define GPUSIM_STUDY_EXPLAIN_H

#include "run/simulate.h"
#include "study/changes.h"

struct variant {
    const struct change *change; /* NULL for the baseline */
    struct changed_keys keys;
    struct config config;
    struct result result;
    bool has_run; /* if not, `refusal` says why */
    struct error refusal;
    double work; /* against the baseline's, since some workloads size themselves by the machine */
    double speedup;
    double noise; /* the fraction by which the speed-up must differ from 1 to be believed */
    int64_t run_id;
};

/* Start it zeroed, fill in the first part, and free it whatever happens. */
struct explanation {
    const char *input, *label; /* as given, and as it may be printed */
    struct request request;

    struct input opened; /* for the baseline's config */
    struct input_recipe recipe;
    struct variant *variants; /* the baseline first */
    size_t count;
    struct variant *ranked[MAX_VARIANTS]; /* the others, from the fastest down */
};

bool explain(struct explanation *explanation, struct error *err);
void explanation_free(struct explanation *explanation);

static inline bool variant_is_significant(const struct variant *variant)
{
    return variant->has_run &&
           (variant->speedup > 1 + variant->noise || variant->speedup < 1 - variant->noise);
}

void explanation_print(FILE *out, const struct explanation *explanation);
bool explanation_json(FILE *out, const struct explanation *explanation, struct error *err);

#endif
