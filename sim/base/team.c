#include "base/team.h"

#include <locale.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/bits.h"

/* The door is one word: the round's number, whether it is open, and who is inside. */
enum { INSIDE_MASK = 0xff, OPEN = 0x100, NEXT_ROUND = 0x200 };

/* A waiting thread spins, then offers its processor to others, and at last sleeps. */
enum { SPINS = 200, YIELDS = 2000 };

struct member {
    struct team *team;
    pthread_t thread;
    unsigned index;
};

struct team {
    atomic_uint door, sleepers;
    atomic_bool closing;
    pthread_mutex_t lock;
    pthread_cond_t bell;
    team_work *work;
    void *context;
    locale_t locale; /* its creator's, so that every thread reads 1.5 alike */
    unsigned size;
    struct member members[MAX_THREADS];
};

static void wait_briefly(unsigned tries)
{
    if (tries >= SPINS)
        sched_yield();
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

static bool is_new_round(unsigned door, unsigned last_round)
{
    return (door & OPEN) && door / NEXT_ROUND != last_round;
}

static void sleep_until_bell(struct team *team, unsigned last_round)
{
    pthread_mutex_lock(&team->lock);
    team->sleepers++;
    if (!is_new_round(team->door, last_round) && !team->closing)
        pthread_cond_wait(&team->bell, &team->lock);
    team->sleepers--;
    pthread_mutex_unlock(&team->lock);
}

static void ring_bell(struct team *team)
{
    pthread_mutex_lock(&team->lock);
    pthread_cond_broadcast(&team->bell);
    pthread_mutex_unlock(&team->lock);
}

static void *member_main(void *argument)
{
    const struct member *member = argument;
    struct team *team = member->team;
    unsigned last_round = 0, tries = 0;
    uselocale(team->locale);
    while (!team->closing) {
        unsigned door = team->door;
        if (is_new_round(door, last_round) &&
            atomic_compare_exchange_weak(&team->door, &door, door + 1)) {
            last_round = door / NEXT_ROUND;
            team->work(team->context, member->index);
            team->door--;
            tries = 0;
        } else if (tries < SPINS + YIELDS) {
            wait_briefly(tries++);
        } else {
            sleep_until_bell(team, last_round);
            tries = 0;
        }
    }
    return NULL;
}

struct team *team_create(unsigned threads, team_work *work, void *context, struct error *err)
{
    struct team *team = calloc_aligned(1, sizeof *team);
    if (!team) {
        (void)fail_memory(err);
        return NULL;
    }
    pthread_mutex_init(&team->lock, NULL);
    pthread_cond_init(&team->bell, NULL);
    team->work = work;
    team->context = context;
    team->locale = uselocale((locale_t)0);
    for (team->size = 1; team->size < threads; team->size++) {
        struct member *member = &team->members[team->size];
        *member = (struct member){.team = team, .index = team->size};
        int code = pthread_create(&member->thread, NULL, member_main, member);
        if (code != 0) {
            error_set(err, ST_HOST, "cannot start %u threads: %s", threads, strerror(code));
            team_destroy(team);
            return NULL;
        }
    }
    return team;
}

void team_run(struct team *team)
{
    team->door += NEXT_ROUND + OPEN;
    if (team->sleepers)
        ring_bell(team);
    team->work(team->context, 0);
    team->door -= OPEN;
    for (unsigned tries = 0; team->door & INSIDE_MASK; tries++)
        wait_briefly(tries);
}

void team_destroy(struct team *team)
{
    if (!team)
        return;
    team->closing = true;
    ring_bell(team);
    for (unsigned i = 1; i < team->size; i++)
        pthread_join(team->members[i].thread, NULL);
    pthread_cond_destroy(&team->bell);
    pthread_mutex_destroy(&team->lock);
    free(team);
}

unsigned host_threads(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return 1;
    return (unsigned)min_u64((uint64_t)CPU_COUNT(&allowed), MAX_THREADS);
}
