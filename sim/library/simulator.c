/* The library's simulators: their configs and options. */
#include "library/simulator.h"

#include <stdlib.h>

#include "base/team.h"
#include "config/settings.h"
#include "run/run.h"

const char *gpusim_version(void)
{
    return GPUSIM_VERSION;
}

enum gpusim_status simulator_status(const struct gpusim *sim, bool ok)
{
    return ok ? GPUSIM_OK : (enum gpusim_status)exit_status_of(sim->err.status);
}

struct gpusim *gpusim_create(void)
{
    struct gpusim *sim = calloc(1, sizeof *sim);
    if (!sim || !(sim->plain = newlocale(LC_ALL_MASK, "C", (locale_t)0))) {
        free(sim);
        return NULL;
    }
    sim->threads = host_threads();
    sim->sampling = SAMPLE_IF_LONG;
    sim->check = CHECK_IF_QUICK;
    return sim;
}

void gpusim_destroy(struct gpusim *sim)
{
    if (!sim)
        return;
    plugins_free(&sim->plugins);
    freelocale(sim->plain);
    free(sim->config);
    free(sim->cache);
    free(sim);
}

const char *gpusim_error(const struct gpusim *sim)
{
    return sim ? sim->err.text : "out of memory";
}

enum gpusim_status gpusim_load_plugin(struct gpusim *sim, const char *path)
{
    if (!sim)
        return GPUSIM_HOST;
    if (sim->config || !path)
        return simulator_status(
            sim, fail(&sim->err, "gpusim_load_plugin needs a path, and comes before any config"));
    const locale_t callers = uselocale(sim->plain);
    const bool ok = plugins_load(&sim->plugins, path, &sim->err);
    uselocale(callers);
    return simulator_status(sim, ok);
}

/* Loads `source`, or with NULL changes the present config. Either is kept only if it is sound. */
static bool replace_config(struct gpusim *sim, const char *source, const char *override)
{
    struct config *config = malloc(sizeof *config);
    if (!config)
        return fail_memory(&sim->err);
    if (!source)
        *config = *sim->config;
    const locale_t callers = uselocale(sim->plain);
    const bool ok = (source ? config_load_with(config, &sim->plugins, source, NULL, 0, &sim->err)
                            : config_change(config, &override, 1, &sim->err)) &&
                    run_check_config(config, &sim->err);
    uselocale(callers);
    free(ok ? sim->config : config);
    sim->config = ok ? config : sim->config;
    return ok;
}

enum gpusim_status gpusim_load_config(struct gpusim *sim, const char *source)
{
    if (!sim)
        return GPUSIM_HOST;
    return simulator_status(sim, source ? replace_config(sim, source, NULL)
                                        : fail(&sim->err, "gpusim_load_config needs a name"));
}

enum gpusim_status gpusim_set(struct gpusim *sim, const char *key, const char *value)
{
    if (!sim)
        return GPUSIM_HOST;
    if (!sim->config || !key || !value)
        return simulator_status(
            sim, fail(&sim->err, "gpusim_set needs a config to be loaded, a key and a value"));
    char override[2 * CONFIG_TEXT];
    snprintf(override, sizeof override, "%s=%s", key, value);
    return simulator_status(sim, replace_config(sim, NULL, override));
}

const char *gpusim_get(struct gpusim *sim, const char *key)
{
    if (!sim)
        return NULL;
    if (!sim->config || !key) {
        (void)fail(&sim->err, "gpusim_get needs a config to be loaded, and a key");
        return NULL;
    }
    return config_text(sim->config, key, &sim->err);
}

/* Finds the value among three words. */
static bool choose(const char *name, const char *value, const char *const words[3],
                   unsigned *chosen, struct error *err)
{
    for (*chosen = 0; *chosen < 3; ++*chosen)
        if (strcmp(value, words[*chosen]) == 0)
            return true;
    return fail(err, "%s is '%.60s'; expected %s, %s or %s", name, value, words[0], words[1],
                words[2]);
}

static bool set_threads(struct gpusim *sim, const char *value)
{
    char *end;
    const long count = strtol(value, &end, 10);
    if (strcmp(value, "all") != 0 && (*end || count < 1 || count > MAX_THREADS))
        return fail(&sim->err, "threads is '%.60s'; expected all, or 1 to %d", value, MAX_THREADS);
    sim->threads = count ? (unsigned)count : host_threads();
    return true;
}

static bool set_option(struct gpusim *sim, const char *name, const char *value)
{
    static const char *const modes[] = {
        [SAMPLE_NEVER] = "exact", [SAMPLE_IF_LONG] = "auto", [SAMPLE_ALWAYS] = "sample"};
    static const char *const checks[] = {
        [CHECK_IF_QUICK] = "auto", [CHECK_ALWAYS] = "yes", [CHECK_NEVER] = "no"};
    unsigned chosen;
    if (strcmp(name, "threads") == 0)
        return set_threads(sim, value);
    if (strcmp(name, "mode") == 0) {
        if (!choose(name, value, modes, &chosen, &sim->err))
            return false;
        sim->sampling = chosen;
    } else if (strcmp(name, "check") == 0) {
        if (!choose(name, value, checks, &chosen, &sim->err))
            return false;
        sim->check = chosen;
    } else if (strcmp(name, "cache") == 0) {
        free(sim->cache);
        sim->cache = *value ? strdup(value) : NULL;
        return sim->cache || !*value || fail_memory(&sim->err);
    } else {
        return fail(&sim->err, "unknown option '%.60s'; expected threads, mode, check or cache",
                    name);
    }
    return true;
}

enum gpusim_status gpusim_option(struct gpusim *sim, const char *name, const char *value)
{
    if (!sim)
        return GPUSIM_HOST;
    return simulator_status(sim, name && value
                                     ? set_option(sim, name, value)
                                     : fail(&sim->err, "gpusim_option needs a name and a value"));
}

void gpusim_on_progress(struct gpusim *sim,
                        int (*report)(void *context, const char *activity, double share),
                        void *context)
{
    if (!sim)
        return;
    sim->report = report;
    sim->context = context;
}
