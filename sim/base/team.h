/* Host threads that stay alive between rounds of work far shorter than a millisecond. */
#ifndef GPUSIM_BASE_TEAM_H
#define GPUSIM_BASE_TEAM_H

#include "base/error.h"

enum { MAX_THREADS = 64 };

/*
 * Work must be shared on demand: a thread that is slow to wake sits the round out, so thread 0,
 * the caller's, must be able to do all of it.
 */
typedef void team_work(void *context, unsigned thread);

struct team *team_create(unsigned threads, team_work *work, void *context, struct error *err);

/* Returns when every thread that joined the round has left it. */
void team_run(struct team *team);

void team_destroy(struct team *team);

/* The processors that this process may use, up to MAX_THREADS. */
unsigned host_threads(void);

#endif
