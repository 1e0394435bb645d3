/* Advances the units one window at a time, on as many host threads as there are. */
#ifndef GPUSIM_GPU_WINDOWS_H
#define GPUSIM_GPU_WINDOWS_H

#include <stdatomic.h>

#include "base/team.h"
#include "gpu/chip.h"

/* A thread's units for this window. A thread that finishes early takes from the others. */
struct agenda {
    _Alignas(HOST_LINE) atomic_uint taken;
    unsigned count;
    struct turn {
        sim_time wake; /* the outcome */
        uint16_t unit, lanes;
    } * turns;
};

struct windows {
    struct unit **units;
    sim_time *wakes; /* when each next has work */
    unsigned unit_count, threads;
    struct worker *workers;
    struct agenda *agendas;
    struct outbox *posting, *collecting; /* each thread's; they swap every window */
    struct team *team;
    sim_time end, earliest_wake;
    bool visit_all; /* even idle units, to check that skipping them changes nothing */
};

/* Creates the chip's units. Free the windows whether or not this succeeds. */
bool windows_init(struct windows *windows, const struct chip *chip, unsigned threads,
                  struct error *err);
void windows_free(struct windows *windows);

/* The earliest time at which any unit has work or mail. */
sim_time windows_next(const struct windows *windows);

/* Runs every unit up to `end`, which is at most the chip's lookahead past windows_next. */
bool windows_run(struct windows *windows, sim_time end, struct error *err);

/* Makes every unit work out its next time again, as it must after a clock changes. */
void windows_wake_all(struct windows *windows, sim_time now);

#endif
