#include "runtime/call.h"

#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "runtime/advice.h"

enum { NONE = -1 };
enum { NOTHING, CONTEXT };

static const struct call_row {
    const char *name;
    enum cuda_error (*handler)(struct cuda_call *call);
    unsigned words;
    int stream, needs;
} rows[CALL_COUNT] = {
#define CALL(name, words, handler, stream, needs) {#name, handler, words, stream, needs},
#include "runtime/calls.def"
};

static void keep_printed(void *context, const uint8_t *text, size_t length)
{
    struct runtime *runtime = context;
    put_bytes(runtime->printed, text, length);
}

bool runtime_init(struct runtime *runtime, const struct live_options *options,
                  void (*warn)(void *context, const char *text), struct error *err)
{
    *runtime = (struct runtime){.config = options->config,
                                .races = options->races,
                                .warn = warn,
                                .context = options->context,
                                .next_mapped = LIVE_END_ADDRESS};
    struct live_options own = *options;
    own.print = keep_printed;
    own.context = runtime;
    runtime->live = live_create(&own, err);
    return runtime->live != NULL;
}

void runtime_free(struct runtime *runtime)
{
    if (runtime->live)
        live_destroy(runtime->live);
    table_free(&runtime->warned);
}

unsigned runtime_ptx_architecture(const struct config *config)
{
    enum { NEWEST = 90 }; /* later Tensor Cores run Hopper's instructions, at their own rates */
    return config->sm_architecture < NEWEST ? config->sm_architecture : NEWEST;
}

static bool is_news(struct runtime *runtime, uint64_t key)
{
    uint64_t *times = table_put(&runtime->warned, key);
    return !times || (*times)++ == 0;
}

void runtime_warn(struct runtime *runtime, const char *format, ...)
{
    char text[sizeof(struct error)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_clean(text, true);
    if (is_news(runtime, hash_bytes(0, text, strlen(text))))
        runtime->warn(runtime->context, text);
}

void call_explain(struct cuda_call *call, const char *format, ...)
{
    char why[sizeof(struct error)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why, sizeof why, format, arguments);
    va_end(arguments);
    const uint32_t id = call->request->id;
    if (is_news(call->process->runtime, hash_bytes(id, format, strlen(format))))
        runtime_warn(call->process->runtime, "%s failed: %s", rows[id].name, why);
}

struct process *process_create(struct runtime *runtime, int host)
{
    struct process *process = calloc(1, sizeof *process);
    if (process)
        *process = (struct process){.runtime = runtime, .host = host};
    runtime->processes += process != NULL;
    return process;
}

void process_destroy(struct process *process)
{
    if (process->printed.count)
        runtime_warn(process->runtime,
                     "what kernels last printed is lost, as on a GPU, since the program did not "
                     "wait for them; call cudaDeviceSynchronize before it ends");
    while (process->areas.count)
        area_remove(process, &process->areas.items[process->areas.count - 1]);
    modules_free(process);
    struct error ignored; /* the next process would merely find less room */
    if (!--process->runtime->processes)
        (void)live_reset_heap(process->runtime->live, &ignored);
    free(process->areas.items);
    free(process->streams.items);
    free(process->events.items);
    table_free(&process->peers);
    bytes_free(&process->printed);
    close(process->host);
    free(process);
}

bool process_answer(struct process *process, bool *has_gone, struct error *err)
{
    struct cuda_request request;
    *has_gone = !socket_receive(process->host, &request, sizeof request) ||
                request.id >= CALL_COUNT ||
                request.device >= live_device_count(process->runtime->live);
    if (*has_gone)
        return true;
    const struct call_row *row = &rows[request.id];
    for (unsigned i = row->words; i < CALL_WORDS; i++)
        request.words[i] = 0;
    struct cuda_call call = {.process = process,
                             .live = process->runtime->live,
                             .config = process->runtime->config,
                             .host = process->host,
                             .request = &request,
                             .words = request.words,
                             .device = request.device,
                             .stream = row->stream == NONE ? 0 : request.words[row->stream],
                             .is_async = row->stream != NONE,
                             .err = err};
    const enum cuda_error code =
        process->sticky && row->needs == CONTEXT ? process->sticky : row->handler(&call);
    *has_gone = !call.is_fatal && !host_return(process->host, code, process->sticky);
    return !call.is_fatal;
}

enum cuda_error give_int(struct cuda_call *call, unsigned word, int64_t value)
{
    const int32_t narrow = value > INT32_MAX ? INT32_MAX : (int32_t)value;
    return valid_if(host_write(call->host, call->words[word], &narrow, sizeof narrow));
}

enum cuda_error give_word(struct cuda_call *call, unsigned word, uint64_t value)
{
    return valid_if(host_write(call->host, call->words[word], &value, sizeof value));
}

enum cuda_error call_failed(struct cuda_call *call, enum cuda_error code)
{
    if (call->err->status == ST_BAD_INPUT)
        runtime_warn(call->process->runtime, "%s", call->err->text);
    else
        call->is_fatal = true;
    return code;
}

enum cuda_error call_checked(struct cuda_call *call, bool ok)
{
    return ok ? cudaSuccess : call_failed(call, cudaErrorUnknown);
}

enum cuda_error call_catch_up(struct cuda_call *call)
{
    struct process *process = call->process;
    if (process->printed.count)
        host_print(call->host, process->printed.items, process->printed.count);
    process->printed.count = 0;
    process->sticky = process->fault;
    return process->sticky;
}

enum cuda_error warn_of_lack(struct cuda_call *call)
{
    char *name = host_string(call->host, call->words[0]);
    if (name)
        runtime_warn(call->process->runtime, "the program called %s, which gpusim lacks. %s", name,
                     advice_for(name) ? advice_for(name) : "See docs/exec.md");
    free(name);
    return cudaErrorNotSupported;
}

/* For advice that changes no value, and that the model has no use for. */
enum cuda_error take_hint(struct cuda_call *call)
{
    (void)call;
    return cudaSuccess;
}
