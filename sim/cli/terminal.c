#include "cli/terminal.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/bits.h"

/* A signal handler has no other way to reach us. */
static atomic_int caught_signal; /* NOLINT(cppcoreguidelines-avoid-non-const-global-variables) */

static void catch_signal(int number)
{
    caught_signal = number;
}

enum { MINUTE = 60, HOUR = 3600 };

static void print_progress(const struct terminal *terminal, double share, double now)
{
    const double spent = now - terminal->activity_start;
    const bool foresees = !terminal->is_uneven && share > 0.01 && share < 1;
    const double seconds = foresees ? spent * (1 / share - 1) : spent;
    fprintf(stderr, "%s %.0f%%", terminal->activity, 100 * share);
    if (spent <= 1)
        return;
    fputs(foresees ? ", about " : " after ", stderr);
    if (seconds < 2 * MINUTE)
        fprintf(stderr, "%.0f s", seconds);
    else if (seconds < 2 * HOUR)
        fprintf(stderr, "%.0f min", seconds / MINUTE);
    else
        fprintf(stderr, "%.1f h", seconds / HOUR);
    fputs(foresees ? " left" : "", stderr);
}

static bool report(void *context, const char *activity, double share)
{
    const double interval = 0.1;
    struct terminal *terminal = context;
    const double now =
        terminal->shows_progress || terminal->logs_progress ? wall_clock_seconds() : 0;
    if (activity != terminal->activity) {
        terminal->activity = activity;
        terminal->activity_start = now;
    }
    if (terminal->shows_progress && now >= terminal->next_update) {
        fputs("\r\033[K", stderr);
        print_progress(terminal, share, now);
        terminal->line_in_use = true;
        terminal->next_update = now + interval;
    } else if (!terminal->shows_progress && now >= terminal->next_log) {
        fputs("gpusim: ", stderr);
        print_progress(terminal, share, now);
        fputc('\n', stderr);
        terminal->next_log = now + MINUTE;
    }
    return !caught_signal;
}

struct progress terminal_start(struct terminal *terminal)
{
    const double quiet_seconds = 0.5, now = wall_clock_seconds();
    *terminal = (struct terminal){.shows_progress = isatty(STDERR_FILENO),
                                  .next_update = now + quiet_seconds,
                                  .next_log = now + MINUTE};
    /* A second signal finds the default action back in place, and ends us at once. */
    static const int stops[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_handler = catch_signal, .sa_flags = (int)SA_RESETHAND}, before;
    for (size_t i = 0; i < COUNT_OF(stops); i++)
        if (sigaction(stops[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(stops[i], &action, NULL);
    signal(SIGXFSZ, SIG_IGN); /* so that a file-size limit is a write error, like a full disk */
    return (struct progress){report, terminal};
}

static void report_crash(int number)
{
    static const char text[] =
        "\ngpusim: crashed with a plug-in loaded, which is the likely cause. To find the line, "
        "build it with -g and run gpusim in gdb\n";
    const ssize_t ignored = write(STDERR_FILENO, text, sizeof text - 1);
    (void)ignored;
    raise(number);
}

void terminal_suspect_plugins(void)
{
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    struct sigaction action = {.sa_handler = report_crash, .sa_flags = (int)SA_RESETHAND}, before;
    for (size_t i = 0; i < COUNT_OF(crashes); i++) /* a sanitizer's own handler says more */
        if (sigaction(crashes[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(crashes[i], &action, NULL);
}

void terminal_clear(struct terminal *terminal)
{
    if (terminal->line_in_use)
        fputs("\r\033[K", stderr);
    terminal->line_in_use = false;
}

void terminal_pass_on_signal(void)
{
    if (caught_signal)
        raise(caught_signal);
}

bool terminal_is_unicode(void)
{
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *locale = getenv(variables[i]);
        if (locale && *locale)
            return isatty(STDOUT_FILENO) &&
                   (strcasestr(locale, "utf-8") || strcasestr(locale, "utf8"));
    }
    return false;
}
