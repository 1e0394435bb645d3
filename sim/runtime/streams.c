/* Streams, with the rules of the legacy and per-thread default streams, and waiting for them. */
#include "runtime/call.h"

enum { LEGACY_HANDLE = 1, PER_THREAD_HANDLE };
enum { NON_BLOCKING = 1, LEAST_PRIORITY = 0, GREATEST_PRIORITY = -5 };

/* A destroyed stream may still be busy, so its number is not used again until there are so many. */
enum { FRESH_STREAMS = 128, INDEX_BITS = 24 };

/* Never the same twice, so that a stale handle is found out. */
uint64_t handle_create(struct process *process, size_t index)
{
    return ++process->handles << INDEX_BITS | index;
}

size_t handle_index(uint64_t handle)
{
    return handle & low_bits(INDEX_BITS);
}

/* We are not told when a thread ends. If the one whose place is taken lives, it gets another. */
static struct stream *add_stream(struct process *process, struct stream stream)
{
    const size_t count = process->streams.count;
    size_t index = count;
    for (size_t i = 0; count >= FRESH_STREAMS && i < count && index == count; i++) {
        const struct stream *old = &process->streams.items[(process->handles + i) % count];
        if (!old->handle || (old->thread && count + 1 >= MAX_STREAMS))
            index = (process->handles + i) % count;
    }
    if (index == count && (count + 1 >= MAX_STREAMS || !array_push(&process->streams, stream)))
        return NULL;
    stream.handle = handle_create(process, index);
    process->streams.items[index] = stream;
    return &process->streams.items[index];
}

/* `*found` is NULL for the legacy stream. */
static enum cuda_error find_stream(struct cuda_call *call, struct stream **found)
{
    struct process *process = call->process;
    const uint64_t handle = call->stream                   ? call->stream
                            : call->request->is_per_thread ? PER_THREAD_HANDLE
                                                           : LEGACY_HANDLE;
    *found = NULL;
    if (handle == LEGACY_HANDLE)
        return cudaSuccess;
    if (handle != PER_THREAD_HANDLE) {
        const size_t index = handle_index(handle);
        if (index >= process->streams.count || process->streams.items[index].handle != handle)
            return cudaErrorInvalidResourceHandle;
        *found = &process->streams.items[index];
        return cudaSuccess;
    }
    const struct stream own = {.device = call->device, .thread = call->request->thread};
    for (size_t i = 0; i < process->streams.count && !*found; i++) {
        struct stream *stream = &process->streams.items[i];
        if (stream->handle && stream->thread == own.thread && stream->device == own.device)
            *found = stream;
    }
    *found = *found ? *found : add_stream(process, own);
    return *found ? cudaSuccess : cudaErrorMemoryAllocation;
}

static struct live_stream number_of(const struct cuda_call *call, const struct stream *stream)
{
    if (!stream)
        return (struct live_stream){call->device, 0};
    return (struct live_stream){stream->device,
                                (uint32_t)(stream - call->process->streams.items) + 1};
}

static enum cuda_error hold(struct cuda_call *call, struct live_stream held,
                            struct live_stream ahead)
{
    return call_checked(call, live_wait(call->live, held, live_mark(call->live, ahead), call->err));
}

/* The legacy stream and a device's blocking streams each wait for the other's earlier commands. */
enum cuda_error stream_for_command(struct cuda_call *call, struct live_stream *stream)
{
    struct stream *own;
    TRY(find_stream(call, &own));
    *stream = number_of(call, own);
    if (own) {
        own->is_ahead = !(own->flags & NON_BLOCKING);
        return own->is_ahead ? hold(call, *stream, (struct live_stream){own->device, 0})
                             : cudaSuccess;
    }
    for (size_t i = 0; i < call->process->streams.count; i++) {
        struct stream *other = &call->process->streams.items[i];
        if (other->is_ahead && other->device == call->device) {
            TRY(hold(call, *stream, number_of(call, other)));
            other->is_ahead = false;
        }
    }
    return cudaSuccess;
}

enum cuda_error create_stream(struct cuda_call *call)
{
    const uint32_t flags = (uint32_t)call->words[1];
    int32_t priority = (int32_t)call->words[2];
    priority = priority > LEAST_PRIORITY      ? LEAST_PRIORITY
               : priority < GREATEST_PRIORITY ? GREATEST_PRIORITY
                                              : priority;
    TRY(valid_if(call->words[0] && flags <= NON_BLOCKING));
    const struct stream *stream =
        add_stream(call->process,
                   (struct stream){.device = call->device, .flags = flags, .priority = priority});
    return stream ? give_word(call, 0, stream->handle) : cudaErrorMemoryAllocation;
}

enum cuda_error destroy_stream(struct cuda_call *call)
{
    struct stream *stream;
    TRY(find_stream(call, &stream));
    if (!stream || stream->thread)
        return cudaErrorInvalidResourceHandle;
    stream->handle = 0;
    return cudaSuccess;
}

enum cuda_error wait_for_mark(struct cuda_call *call, struct live_mark mark)
{
    TRY(call_checked(call, live_synchronise(call->live, mark, call->err)));
    return call_catch_up(call);
}

/* A query waits too: the host's own code takes no simulated time, so a loop of them would spin. */
enum cuda_error synchronise_stream(struct cuda_call *call)
{
    struct stream *own;
    TRY(find_stream(call, &own));
    struct live_stream stream = number_of(call, own);
    if (!own)
        TRY(stream_for_command(call, &stream));
    return wait_for_mark(call, live_mark(call->live, stream));
}

enum cuda_error synchronise_device(struct cuda_call *call)
{
    TRY(call_checked(call, live_synchronise_device(call->live, call->device, call->err)));
    return call_catch_up(call);
}

/* The function runs next. It takes no simulated time, so the host's clock need not move. */
enum cuda_error reach_host_function(struct cuda_call *call)
{
    struct live_stream stream;
    TRY(stream_for_command(call, &stream));
    return call_catch_up(call);
}

enum cuda_error take_stream_hint(struct cuda_call *call)
{
    struct stream *stream;
    return find_stream(call, &stream);
}

enum cuda_error get_stream_flags(struct cuda_call *call)
{
    struct stream *stream;
    TRY(find_stream(call, &stream));
    return give_int(call, 1, stream ? stream->flags : 0);
}

enum cuda_error get_stream_priority(struct cuda_call *call)
{
    struct stream *stream;
    TRY(find_stream(call, &stream));
    return give_int(call, 1, stream ? stream->priority : LEAST_PRIORITY);
}

enum cuda_error get_stream_device(struct cuda_call *call)
{
    struct stream *stream;
    TRY(find_stream(call, &stream));
    return give_int(call, 1, number_of(call, stream).device);
}

enum cuda_error get_capture_status(struct cuda_call *call)
{
    TRY(take_stream_hint(call));
    return give_int(call, 1, 0);
}

enum cuda_error get_priority_range(struct cuda_call *call)
{
    if (call->words[0])
        TRY(give_int(call, 0, LEAST_PRIORITY));
    return call->words[1] ? give_int(call, 1, GREATEST_PRIORITY) : cudaSuccess;
}
