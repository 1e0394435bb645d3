#include "run/input.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bits.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "trace/accelsim/import.h"
#include "trace/plans.h"
#include "workload/launch_file.h"
#include "workload/llm/model.h"
#include "workload/npy.h"
#include "workload/workload.h"

enum form { FORM_TRACE, FORM_WORKLOAD, FORM_LAUNCH_FILE, FORM_ACCELSIM };

static bool starts_as_trace(const char *path)
{
    struct error ignored;
    char start[MAGIC_BYTES];
    uint64_t size = 0;
    const int fd = file_exists(path) ? file_open(path, &size, &ignored) : -1;
    size = min_u64(size, sizeof start);
    const bool starts = fd >= 0 && file_read_at(fd, 0, start, size) && trace_recognise(start, size);
    if (fd >= 0)
        close(fd);
    return starts;
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static bool is_accelsim_folder(const char *path)
{
    char list[PATH_MAX];
    bool found = false;
    for (int suffix = 0; suffix < 2; suffix++) {
        snprintf(list, sizeof list, "%s/kernelslist%s", path, suffix ? ".g" : "");
        found |= file_exists(list);
    }
    return found;
}

/* For a name that no file has. */
static bool is_model(const char *name)
{
    struct llm_model model;
    struct error ignored;
    return llm_model_load(&model, name, &ignored);
}

bool input_fail_missing(const char *name, struct error *err)
{
    if (is_model(name))
        return fail(err, "%s is a model; give it to a workload, as in llm_decode:model=%s", name,
                    name);
    char word[256];
    snprintf(word, sizeof word, "%.*s", (int)strcspn(name, ":"), name);
    text_clean(word, false);
    struct nearest nearest = {.word = word};
    for (const struct workload *const *workload = workloads; *workload; workload++)
        nearest_offer(&nearest, (*workload)->name);
    error_set(err, ST_BAD_INPUT, "cannot open %s: there is no such file or workload; ", word);
    if (nearest.best && nearest.distance <= 2)
        error_append(err, "did you mean %s?", nearest.best);
    else
        error_append(err, "`gpusim list workloads` shows them");
    return false;
}

/* A trace at that path wins over a workload, but a program or a folder of the same name does not.
 */
static bool find_form(const char *name, enum form *form, struct error *err)
{
    *form = starts_as_trace(name)                              ? FORM_TRACE
            : file_exists(name) && launch_file_recognise(name) ? FORM_LAUNCH_FILE
                                                               : FORM_ACCELSIM;
    if (*form != FORM_ACCELSIM || is_accelsim_folder(name) ||
        (file_exists(name) && accelsim_recognise(name)))
        return true;
    if (workload_named(name)) {
        *form = FORM_WORKLOAD;
        return true;
    }
    if (file_exists(name) && (ends_with(name, ".cu") || ends_with(name, ".ptx")))
        return fail(err,
                    "%s is a kernel's source; name it as the `source` of a launch file, which "
                    "gives its buffers and launches (see docs/launch-files.md)",
                    name);
    if (file_exists(name) && (ends_with(name, ".yaml") || ends_with(name, ".yml")))
        return fail(err,
                    "%s is not a launch file, which has `source`, `buffers` and `launches`; a "
                    "config goes after --config, and a study after `gpusim sweep`",
                    name);
    /* The importer says what is wrong with any other path. */
    const bool is_path = strcspn(name, "/.") < strcspn(name, ":");
    return file_exists(name) || folder_exists(name) || (is_path && !is_model(name)) ||
           input_fail_missing(name, err);
}

static bool save_buffers(const struct plan *plan, const struct memory *memory,
                         const save_list *saves, struct error *err)
{
    for (size_t i = 0; i < saves->count; i++) {
        const struct buffer *buffer = &plan->buffers.items[saves->items[i].buffer];
        if (!npy_save(saves->items[i].path, buffer,
                      memory_contents(memory, buffer, 0, buffer_bytes(buffer)), err))
            return false;
    }
    return true;
}

struct builder {
    struct trace_writer writer;
    struct performer performer;
    struct check_result *check;
    uint64_t next_address;
    bool saves;
};

static bool add_plan(struct builder *builder, const char *name, enum form form, struct error *err)
{
    struct plan plan = {.input = name};
    struct setup setup = {&plan, builder->performer.config, err,
                          .first_address = builder->next_address};
    save_list saves = {0};
    bool ok = form == FORM_WORKLOAD ? workload_set_up(&setup, name)
                                    : launch_file_set_up(&setup, name, &saves);
    setup_free(&setup);
    builder->next_address = max_u64(builder->next_address, plan_next_address(&plan));

    struct performer performer = builder->performer;
    saves.count = builder->saves ? saves.count : 0;
    if (saves.count && performer.mode == CHECK_NEVER)
        performer.mode = CHECK_ONLY_FAULTS;
    struct device *device = ok && plan_fits(&plan, performer.config, err)
                                ? device_create(&plan, !performer.as_written, err)
                                : NULL;
    bool executed = false;
    ok = device &&
         perform_new(&performer, &plan, device, &builder->writer, builder->check, &executed, err) &&
         (!executed || save_buffers(&plan, device_memory(device), &saves, err));
    device_destroy(device);
    plan_free(&plan);
    free(saves.items);
    return ok;
}

static bool add_input(struct builder *builder, const char *name, bool alone, struct error *err)
{
    enum form form;
    if (!find_form(name, &form, err))
        return false;
    if (form == FORM_WORKLOAD || form == FORM_LAUNCH_FILE)
        return add_plan(builder, name, form, err);
    return (alone ||
            fail(err, "%s: only workloads and launch files can be joined in one trace", name)) &&
           accelsim_import(name, &builder->writer, &builder->performer.progress, err);
}

/* Takes over the descriptor. */
static bool open_trace(struct input *input, int fd, const char *name,
                       const struct performer *performer, struct error *err)
{
    input->trace = trace_open(fd, name, err);
    if (input->trace)
        input->trace->instruction_limit = performer->instruction_limit;
    return input->trace != NULL;
}

bool input_open(struct input *input, const char *const *names, size_t count,
                const struct performer *performer, bool saves, struct error *err)
{
    *input = (struct input){.is_stored = count == 1 && starts_as_trace(names[0])};
    uint64_t size;
    const int fd = input->is_stored ? file_open(names[0], &size, err) : scratch_open(err);
    if (fd < 0)
        return false;
    if (!input->is_stored) {
        struct builder builder = {.performer = *performer, .check = &input->check, .saves = saves};
        bool ok = trace_writer_start(&builder.writer, fd, "a scratch file in $TMPDIR", err);
        for (size_t i = 0; ok && i < count; i++)
            ok = add_input(&builder, names[i], count == 1, err);
        ok = ok && trace_writer_finish(&builder.writer, err);
        trace_writer_free(&builder.writer);
        if (!ok) {
            close(fd);
            return false;
        }
    }
    return open_trace(input, fd, names[0], performer, err);
}

bool input_reopen(struct input *input, int fd, const char *name, const struct performer *performer,
                  struct error *err)
{
    const int own = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (own < 0)
        return fail_host(err, "cannot open %s: %s", name, strerror(errno));
    return open_trace(input, own, name, performer, err);
}

bool input_plan(struct plan *plan, const char *workload, const struct config *config,
                struct error *err)
{
    *plan = (struct plan){.input = workload};
    struct setup setup = {.plan = plan, .config = config, .err = err};
    const bool ok = workload_set_up(&setup, workload);
    setup_free(&setup);
    return ok;
}

/* Values depend on the Tensor Cores' arithmetic, and on the order in which a collective adds. */
static uint64_t hash_arithmetic(uint64_t hash, const struct config *config, bool has_collectives)
{
    for (enum param_id id = 0; id < PARAM_TOTAL; id++)
        if (id == PARAM_tensor_fraction_bits || id == PARAM_tensor_fp8_fraction_bits ||
            id == PARAM_tensor_products || id == PARAM_tensor_async ||
            (has_collectives && param_is_interconnect(id)))
            hash = hash_bytes(hash, config->settings[id].text, strlen(config->settings[id].text));
    return hash_u64(hash ^ config_is_cpu(config));
}

bool input_find_recipe(const char *name, const struct config *config, struct input_recipe *recipe,
                       struct error *err)
{
    enum form form;
    if (!find_form(name, &form, err))
        return false;
    *recipe = (struct input_recipe){hash_bytes(form, name, strlen(name)), form != FORM_WORKLOAD,
                                    form == FORM_LAUNCH_FILE};
    if (form == FORM_TRACE || form == FORM_LAUNCH_FILE)
        recipe->hash = hash_arithmetic(recipe->hash, config,
                                       form == FORM_TRACE || launch_file_has_collectives(name));
    if (recipe->is_file)
        return true;
    struct plan plan;
    const bool ok = input_plan(&plan, name, config, err) && plan_fits(&plan, config, err) &&
                    plan_fingerprint(&plan, &recipe->hash, err);
    recipe->hash = hash_arithmetic(recipe->hash, config, plan.steps.count > 0);
    plan_free(&plan);
    return ok;
}

bool input_check_values(struct input *input, const struct performer *performer, struct error *err)
{
    struct trace *trace = input->trace;
    if (trace_is_live(trace)) {
        snprintf(input->check.detail, sizeof input->check.detail,
                 "a program's trace holds no values");
        return true;
    }
    for (unsigned i = 0; input->is_stored && i < trace->plan_count; i++) {
        struct device *device = trace_device(trace, i, err);
        if (!device || !perform_again(performer, &trace->plans[i].plan, device, &input->check, err))
            return false;
        memory_release(device_memory(device));
    }
    return true;
}

static bool sets_up(const char *input, const struct config *config)
{
    struct error ignored;
    struct plan plan;
    const bool ok = input_plan(&plan, input, config, &ignored);
    plan_free(&plan);
    return ok;
}

static void drop_key(char *input, const char *key)
{
    for (char *at = strchr(input, ':'); at; at = strchr(at + 1, ',')) {
        const char *name = at + 1 + strspn(at + 1, " "), *next = strchr(name, ',');
        if (!text_starts_with(name, key) || !strchr(" =", name[strlen(key)]))
            continue;
        if (next)
            memmove(at + 1, next + 1, strlen(next));
        else
            *at = '\0';
        return;
    }
}

void input_adapt(const struct plan *plan, const struct config *config, char *text, size_t size)
{
    static const char *const choices[] = {"cluster", "stages",   "tile",
                                          "kernel",  "kv_dtype", "dtype"};
    snprintf(text, size, "%s", plan->input);
    for (size_t i = 0; plan->is_built_in && i < COUNT_OF(choices) && !sets_up(text, config); i++)
        drop_key(text, choices[i]);
}

bool input_is_file(const char *path)
{
    struct stat status; /* a pipe or a terminal must not be read */
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           (starts_as_trace(path) || launch_file_recognise(path) || accelsim_recognise(path));
}

bool input_check_output(const char *path, struct error *err)
{
    if (!file_exists(path) || starts_as_trace(path))
        return true;
    if (launch_file_recognise(path))
        return fail(err, "%s is a launch file; write somewhere else", path);
    return !accelsim_recognise(path) ||
           fail(err, "%s is part of an Accel-Sim trace; write somewhere else", path);
}
