/* Kernel times on disk: a small file for each, named by a hash of all that could change it. */
#ifndef GPUSIM_RUN_KERNEL_CACHE_H
#define GPUSIM_RUN_KERNEL_CACHE_H

#include "plan/plan.h"
#include "run/kernel_times.h"

/* A hash of the sources that a kernel's time depends on. The build makes it. */
extern const char model_build[];

void kernel_cache_key(const struct plan *plan, const struct config *config, enum sampling sampling,
                      char key[SHA256_TEXT]);

/* False if there is no such entry, or it is damaged. */
bool kernel_cache_read(const char *folder, const char *key, struct timed_workload *workload);

/* Makes the folder if need be. A failure only costs time, so it goes unreported. */
void kernel_cache_write(const char *folder, const char *key, const struct timed_workload *workload);

#endif
