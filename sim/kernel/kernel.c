#include "kernel/kernel.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

struct shape_text shape_text(const uint32_t shape[3])
{
    struct shape_text out;
    snprintf(out.text, sizeof out.text, "%u,%u,%u", shape[0], shape[1], shape[2]);
    return out;
}

static bool shape_within(const char *what, const uint32_t shape[3], const uint32_t most[3],
                         uint64_t most_in_all, struct error *err)
{
    for (unsigned i = 0; i < 3; i++)
        if (shape[i] < 1 || shape[i] > most[i])
            return fail(err, "the %s is (%s); its %c must be 1 to %u", what, shape_text(shape).text,
                        "xyz"[i], most[i]);
    return volume(shape) <= most_in_all || fail(err, "the %s is (%s); the limit is %u in all", what,
                                                shape_text(shape).text, (unsigned)most_in_all);
}

bool launch_check(const struct launch *launch, struct error *err)
{
    static const uint32_t grid[3] = {INT32_MAX, 65535, 65535};
    static const uint32_t block[3] = {MAX_BLOCK_THREADS, MAX_BLOCK_THREADS, MAX_BLOCK_THREADS};
    static const uint32_t cluster[3] = {MAX_CLUSTER_BLOCKS, MAX_CLUSTER_BLOCKS, MAX_CLUSTER_BLOCKS};
    return shape_within("grid", launch->grid, grid, UINT64_MAX, err) &&
           shape_within("block", launch->block, block, MAX_BLOCK_THREADS, err) &&
           shape_within("cluster", launch->cluster, cluster, MAX_CLUSTER_BLOCKS, err) &&
           (launch->registers <= MAX_REGISTERS ||
            fail(err, "a thread has %u registers; the limit is %d", launch->registers,
                 MAX_REGISTERS));
}

void launch_block_position(const struct launch *launch, uint64_t id, uint32_t position[3])
{
    for (unsigned i = 0; i < 3; i++) {
        position[i] = (uint32_t)(id % launch->grid[i]);
        id /= launch->grid[i];
    }
}

void kernel_free(struct kernel *kernel)
{
    if (!kernel)
        return;
    if (kernel->blocks)
        kernel->blocks->destroy(kernel->blocks);
    free(kernel->ops);
    free(kernel->name);
    free(kernel->source_name);
    free(kernel->source_text);
    free(kernel);
}

/* With -rdc, a static kernel's name follows "__nv_static_N_", N characters and an underscore. */
static const char *without_file_prefix(const char *name)
{
    static const char prefix[] = "__nv_static_";
    if (!text_starts_with(name, prefix))
        return name;
    char *end;
    const size_t stated = strtoul(name + strlen(prefix), &end, 10), left = strlen(end);
    return stated < left && stated + 2 < left ? end + stated + 2 : name;
}

/* A mangled name starts with length-prefixed parts, of which the function's is the last. */
static const char *plain_part(const char *name, size_t *length)
{
    name = without_file_prefix(name);
    const char *part = name;
    *length = strlen(name);
    if (!text_starts_with(name, "_Z"))
        return part;
    bool nested = name[2] == 'N';
    for (const char *at = name + 2 + strspn(name + 2, "NKL"); isdigit((unsigned char)*at);) {
        char *end;
        size_t stated = strtoul(at, &end, 10);
        if (stated == 0 || stated > strlen(end))
            break;
        part = end;
        *length = stated;
        at = nested ? end + stated : "";
    }
    return part;
}

bool kernel_has_plain_name(const char *name, const char *plain)
{
    size_t length;
    const char *part = plain_part(name, &length);
    return strlen(plain) == length && strncmp(part, plain, length) == 0;
}

struct short_name kernel_short_name(const char *name)
{
    size_t length;
    const char *part = plain_part(name, &length);
    struct short_name out;
    if (length < sizeof out.text)
        snprintf(out.text, sizeof out.text, "%.*s", (int)length, part);
    else
        snprintf(out.text, sizeof out.text, "%.*s...", (int)sizeof out.text - 4, part);
    text_clean(out.text, false);
    return out;
}
