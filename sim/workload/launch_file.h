/* A launch file names the user's own kernels, buffers and launches. See docs/launch-files.md. */
#ifndef GPUSIM_WORKLOAD_LAUNCH_FILE_H
#define GPUSIM_WORKLOAD_LAUNCH_FILE_H

#include <limits.h>

#include "workload/setup.h"

/* A buffer to write out after the run. It is no part of the plan: a replay writes no files. */
struct save {
    char path[PATH_MAX];
    uint32_t buffer;
};

typedef ARRAY(struct save) save_list;

/* Whether the file is meant to be a launch file, even one with errors. */
bool launch_file_recognise(const char *path);

/* It compiles nothing. False for a file that cannot be read. */
bool launch_file_has_collectives(const char *path);

/* Fills the setup's plan and adds to `saves`, whose items the caller frees. It writes no file. */
bool launch_file_set_up(struct setup *setup, const char *path, save_list *saves);

#endif
