/* gpusim exec: an unmodified CUDA program, on the simulator. */
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/bits.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/files.h"
#include "cli/pictures.h"
#include "report/report.h"
#include "runtime/program.h"
#include "workload/compile.h"

#define INSTRUCTION_LIMIT UINT64_C(1000000000)

struct session {
    struct invocation *call;
    struct program program;
    struct runtime runtime;
    struct pictures pictures;
    struct output json;
    struct capture_request capture;
    struct result result;
    char input[PATH_MAX];
    bool is_running;
    double next_look;
};

static const int passed_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGPIPE};

/* A signal handler has no other way to reach the program, or to wait until it has started. */
static atomic_int program_id, early_signal; /* NOLINT(*-avoid-non-const-global-variables) */

/*
 * What comes from the terminal has reached the program already. What comes from ourselves is a
 * warning's SIGPIPE, which must not end us before the program, with its folder still there.
 */
static void pass_on(int number, siginfo_t *from, void *context)
{
    (void)context;
    const int saved = errno;
    if (!program_id)
        early_signal = number;
    else if (from->si_code <= 0 && from->si_pid != program_id && from->si_pid != getpid())
        kill(program_id, number);
    errno = saved;
}

/* The terminal is the program's while it runs, and a long kernel ends when the program does. */
static bool watch_program(void *context, const char *activity, double share)
{
    struct session *session = context;
    const struct progress *own = &session->call->progress;
    if (!session->is_running)
        return own->report(own->context, activity, share);
    const double now = wall_clock_seconds(), interval = 0.05;
    if (now < session->next_look && session->program.pid)
        return true;
    session->next_look = now + interval;
    return !program_has_ended(&session->program);
}

static void warn(void *context, const char *text)
{
    (void)context;
    fprintf(stderr, "gpusim: %s\n", text);
}

static bool prepare(struct session *session)
{
    struct invocation *call = session->call;
    const struct options *options = &call->options;
    const char *const *given = options->values, *database = options_database(options);
    const char *trace = given[OPT_OUTPUT], *json = given[OPT_JSON_OUT];
    struct output trial = {.fd = -1};
    const bool ok = pictures_open(&session->pictures, call, given[OPT_REPORT]) &&
                    invocation_prepare(call, CHECK_NEVER) &&
                    (!given[OPT_CHECK_RACES] || (call->performer.races = races_create()) ||
                     fail_memory(&call->err)) &&
                    options_capture(options, &call->config, &session->capture, &call->err) &&
                    (!database || given[OPT_NO_TIMING] ||
                     database_check(database, &call->progress, &call->err)) &&
                    (!json || invocation_open_output(call, json, &session->json)) &&
                    (!trace || invocation_open_trace(call, trace, &trial));
    output_close(&trial);
    if (!ok)
        return false;
    const bool captures = pictures_are_wanted(&session->pictures) || given[OPT_CAPTURE];
    const uint64_t limit = call->performer.instruction_limit;
    const struct live_options live = {.config = &call->config,
                                      .input = session->input,
                                      .engine = {.threads = call->performer.threads,
                                                 .sampling = options_sampling(options),
                                                 .capture = captures ? &session->capture : NULL},
                                      .no_timing = given[OPT_NO_TIMING] != NULL,
                                      .instruction_limit = limit ? limit : INSTRUCTION_LIMIT,
                                      .trace_path = trace,
                                      .races = call->performer.races,
                                      .progress = {watch_program, session}};
    return runtime_init(&session->runtime, &live, warn, &call->err);
}

static bool is_source(const char *name)
{
    const char *suffix = strrchr(name, '.');
    return suffix && strcmp(suffix, ".cu") == 0;
}

static bool compile(struct session *session, const char *source)
{
    struct invocation *call = session->call;
    const struct options *options = &call->options;
    const char **flags = calloc(options->every.count + 1, sizeof *flags);
    if (!flags)
        return fail_memory(&call->err);
    for (size_t i = 0, count = 0; i < options->every.count; i++)
        if (options->every.items[i].option == OPT_NVCC)
            flags[count++] = options->every.items[i].value;
    const struct program_build how = {source,
                                      session->program.compiled,
                                      session->program.folder,
                                      runtime_ptx_architecture(&call->config),
                                      call->config.tensor_async != 0,
                                      flags};
    const bool ok = compile_program(&how, &call->err);
    free(flags);
    const char *next = options->arguments.count > 1 ? options->arguments.items[1] : "";
    if (!ok && call->err.status == ST_BAD_INPUT && is_source(next))
        error_append(&call->err,
                     ". What follows it is passed to the program; to compile %s too, put "
                     "--nvcc %s before the --",
                     next, next);
    return ok;
}

/* Gives what is to be run, which for a source file is what was built of it. NULL on failure. */
static const char *build(struct session *session)
{
    struct invocation *call = session->call;
    const char *name = call->options.arguments.items[0];
    if (!is_source(name) && call->options.values[OPT_NVCC]) {
        error_set(&call->err, ST_BAD_INPUT, "--nvcc is for a .cu file, and %s is not one", name);
        return NULL;
    }
    signal(SIGCHLD, SIG_DFL); /* or an exit status could not be read */
    if (!program_open(&session->program, &call->err) ||
        (is_source(name) && !compile(session, name)) ||
        !progress_report(&call->progress, "starting", 0, &call->err))
        return NULL;
    terminal_clear(&call->terminal);
    return is_source(name) ? session->program.compiled : name;
}

/* Meanwhile, signals are the program's to handle. It inherits those that we were to ignore. */
static bool run_program(struct session *session, const char *path)
{
    struct invocation *call = session->call;
    if (!array_reserve(&call->options.arguments, 1))
        return fail_memory(&call->err);
    call->options.arguments.items[call->options.arguments.count] = NULL;
    struct sigaction before[COUNT_OF(passed_signals)];
    const struct sigaction action = {.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART};
    for (size_t i = 0; i < COUNT_OF(passed_signals); i++)
        if (sigaction(passed_signals[i], NULL, &before[i]) == 0 && before[i].sa_handler != SIG_IGN)
            sigaction(passed_signals[i], &action, NULL);
    session->is_running =
        program_start(&session->program, path, call->options.arguments.items, &call->err);
    program_id = session->program.pid;
    if (session->is_running && early_signal)
        kill(program_id, early_signal);
    const bool ok =
        session->is_running && program_serve(&session->program, &session->runtime, &call->err);
    session->is_running = false;
    for (size_t i = 0; i < COUNT_OF(passed_signals); i++)
        sigaction(passed_signals[i], &before[i], NULL);
    return ok;
}

static bool was_told_to_stop(const struct program *program)
{
    const int number = WIFSIGNALED(program->wait_status) ? WTERMSIG(program->wait_status) : 0;
    return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
}

/* We are about to end by the same signal, and a shell would say only that gpusim had crashed. */
static void mention_crash(const struct program *program)
{
    const int number = WIFSIGNALED(program->wait_status) ? WTERMSIG(program->wait_status) : 0;
    if (number && number != SIGPIPE && !was_told_to_stop(program))
        fprintf(stderr, "gpusim: the program ended in its host code, by a signal: %s%s\n",
                strsignal(number),
                number == SIGSEGV && program->used_cuda
                    ? ". One cause is to follow a pointer from cudaMalloc, as only kernels may"
                    : "");
}

static bool write_json(struct session *session, struct stored_as stored)
{
    struct error *err = &session->call->err;
    FILE *out = writing_begin(&session->json, err);
    return out &&
           writing_end(&session->json, out, report_json(out, &session->result, stored, err), err);
}

static bool show(struct session *session)
{
    struct invocation *call = session->call;
    const char *const *given = call->options.values;
    const uint64_t launches = session->runtime.launches;
    struct stored_as stored = {NULL, 0};
    terminal_clear(&call->terminal);
    if (session->result.kernels.count) {
        stored.path = options_database(&call->options);
        if (!invocation_show(call, &session->pictures, &session->result, &stored))
            return false;
    } else if (launches) {
        snprintf(session->result.note, sizeof session->result.note, "nothing was timed");
        fprintf(stderr, "gpusim: computed %s launch%s, and timed none\n",
                count_text((double)launches).text, launches == 1 ? "" : "es");
    } else if (!session->runtime.fault) {
        fprintf(stderr, "gpusim: the program %s, so there is no run to show\n",
                session->program.used_cuda ? "ran no kernel" : "made no CUDA call");
    }
    return !given[OPT_JSON_OUT] || write_json(session, stored);
}

static bool judge(struct session *session)
{
    if (!session->runtime.fault)
        return true;
    error_set(&session->call->err, session->runtime.fault, "a kernel %s, as is said above",
              session->runtime.fault == ST_FAULT ? "faulted" : "could not finish");
    return false;
}

/* So that the parent sees what it would have seen of the program, but for a second core dump. */
static void end_as_program_did(struct invocation *call, int status)
{
    enum { SHELLS_OFFSET = 128 };
    call->exit_status =
        WIFSIGNALED(status) ? SHELLS_OFFSET + WTERMSIG(status) : WEXITSTATUS(status);
    if (!WIFSIGNALED(status))
        return;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    signal(WTERMSIG(status), SIG_DFL);
    raise(WTERMSIG(status));
}

static void name_input(struct session *session)
{
    const struct options *options = &session->call->options;
    for (size_t i = 0, at = 0; i < options->arguments.count; i++, at = strlen(session->input))
        snprintf(session->input + at, sizeof session->input - at, "%s%s", i ? " " : "",
                 options->arguments.items[i]);
    text_clean(session->input, false);
}

bool command_exec(struct invocation *call)
{
    struct session session = {.call = call, .json = {.fd = -1}, .program = {.listener = -1}};
    name_input(&session);
    result_init(&session.result, &call->config, session.input);
    const char *path = prepare(&session) ? build(&session) : NULL;
    const double begun = wall_clock_seconds();
    bool ok = path && run_program(&session, path);
    program_close(&session.program);
    if (path && (ok ? was_told_to_stop(&session.program) : call->err.status == ST_INTERRUPTED)) {
        warn(NULL, "the program was interrupted; nothing was saved");
        ok = true;
    } else if (ok && (ok = live_finish(session.runtime.live, &session.result, &call->err))) {
        session.result.wall_seconds = wall_clock_seconds() - begun;
        ok = show(&session) && judge(&session);
    }
    mention_crash(&session.program);
    result_free(&session.result);
    runtime_free(&session.runtime);
    pictures_close(&session.pictures);
    output_close(&session.json);
    ok = invocation_finish_races(call, ok);
    if (ok)
        end_as_program_did(call, session.program.wait_status);
    return ok;
}
