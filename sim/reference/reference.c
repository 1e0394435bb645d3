#include "reference/reference.h"

#include "base/bits.h"

double problem_number(const struct problem *problem, const char *name)
{
    for (uint64_t i = 0; i < problem->check->number_count; i++)
        if (strcmp(problem->check->numbers[i].name, name) == 0)
            return problem->check->numbers[i].value;
    return 0;
}

uint64_t problem_size(const struct problem *problem, const char *name)
{
    double value = problem_number(problem, name);
    return value > 0 && value <= 0x1p40 ? (uint64_t)value : 0;
}

const struct reference *reference_named(const char *name)
{
    static const struct reference *const references[] = {
#define REFERENCE(name) &reference_##name,
#include "reference/references.def"
#undef REFERENCE
    };
    for (size_t i = 0; i < COUNT_OF(references); i++)
        if (strcmp(references[i]->name, name) == 0)
            return references[i];
    return NULL;
}
