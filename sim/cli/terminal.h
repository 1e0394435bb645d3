/* The process's side of a long job: a progress line, and stopping cleanly on a signal. */
#ifndef GPUSIM_CLI_TERMINAL_H
#define GPUSIM_CLI_TERMINAL_H

#include "base/progress.h"

struct terminal {
    bool shows_progress, line_in_use;
    bool logs_progress; /* with no terminal, a line each minute */
    bool is_uneven;     /* so that the time left cannot be told */
    double next_update, next_log, activity_start;
    const char *activity;
};

/* Catches the signals that ask us to stop. The result reports to `terminal`. */
struct progress terminal_start(struct terminal *terminal);

/* From now on, a crash says that a plug-in is loaded, or a Slurm task's log would be empty. */
void terminal_suspect_plugins(void);

/* Erases the progress line. Call it before printing anything else. */
void terminal_clear(struct terminal *terminal);

/* If a signal was caught, dies of it, so that the parent sees what happened. */
void terminal_pass_on_signal(void);

bool terminal_is_unicode(void);

#endif
