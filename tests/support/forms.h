/* One small kernel, written in each of Accel-Sim's forms. */
#ifndef GPUSIM_TESTS_FORMS_H
#define GPUSIM_TESTS_FORMS_H

#include "base/bytes.h"

enum layout { GROUPED, RAW, TRACEZ };

struct text_form {
    const char *version;
    enum layout layout;
    const char *tail; /* what ends each instruction line */
    bool line_numbers, clusters, cores, xz, windows_text;
};

extern const struct text_form text_forms[];
extern const size_t text_form_count;

struct bytes kernel_in_form(const struct text_form *form);

/* What `gpusim info --dump` prints for it, in any form. */
extern const char form_dump[];

#endif
