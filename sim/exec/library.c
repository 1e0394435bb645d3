/* The functions that the driver supplies: printf, assert, malloc and free. */
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "exec/access.h"
#include "exec/races/hooks.h"

/* A block's printing is dropped past this, as it is past CUDA's buffer. */
enum { MAX_PRINTED = 1 << 20, MAX_STRING = 4096, MAX_FIELD = 512, TOIL_CHARACTERS = 8 };

struct caller {
    struct warp_state *warp;
    const struct node *node;
    unsigned lane;
    uint64_t arguments; /* the address of printf's next */
};

static void read_string(const struct caller *caller, uint64_t address, char *text, size_t size)
{
    size_t length = 0;
    for (; length + 1 < size; length++)
        if (!span_read(caller->warp, caller->node, caller->lane, IN_GENERIC, address + length, 1,
                       &text[length]) ||
            !text[length])
            break;
    text[length] = '\0';
    caller->warp->toil += length / TOIL_CHARACTERS;
}

static uint64_t next_argument(struct caller *caller, unsigned size)
{
    uint64_t value = 0;
    caller->arguments = round_up(caller->arguments, size) + size;
    span_read(caller->warp, caller->node, caller->lane, IN_GENERIC, caller->arguments - size, size,
              &value);
    return value;
}

/* A width or a precision. */
static int take_count(struct caller *caller, const char **at)
{
    int64_t count = 0;
    if (**at == '*') {
        ++*at;
        count = (int32_t)next_argument(caller, 4);
    }
    for (; **at >= '0' && **at <= '9'; ++*at)
        count = count > MAX_FIELD ? count : count * 10 + (**at - '0');
    return count > MAX_FIELD ? MAX_FIELD : count < -MAX_FIELD ? -MAX_FIELD : (int)count;
}

/* Formats one conversion, from just after its %. The host is only given formats built here. */
static const char *convert(struct caller *caller, const char *at, char *out, size_t size)
{
    const char *const flags = at;
    const int flag_count = (int)strspn(at, "-+ #0");
    at += flag_count;
    const int width = take_count(caller, &at);
    const int precision = *at == '.' ? (at++, take_count(caller, &at)) : -1;
    const size_t halves = strspn(at, "h"), longs = strspn(at + halves, "lzjt");
    const char kind = at[halves + longs];
    const bool is_integer = kind && strchr("diouxX", kind), is_signed = kind == 'd' || kind == 'i';
    char format[32], text[MAX_STRING];
    snprintf(format, sizeof format, "%%%.*s*.*%s%c", flag_count < 8 ? flag_count : 8, flags,
             is_integer ? "ll" : "", kind == 'c' || kind == 'p' ? 's' : kind);
    if (is_integer) {
        const unsigned bits = longs ? 64 : 32U >> min_u64(halves, 2);
        const uint64_t sign = is_signed ? bit(bits - 1) : 0;
        const uint64_t value =
            ((next_argument(caller, longs ? 8 : 4) & low_bits(bits)) ^ sign) - sign;
        snprintf(out, size, format, width, precision, (unsigned long long)value);
    } else if (kind && strchr("aAeEfFgG", kind)) {
        snprintf(out, size, format, width, precision, double_of_bits(next_argument(caller, 8)));
    } else if (kind && strchr("csp", kind)) {
        const uint64_t value = next_argument(caller, kind == 'c' ? 4 : 8);
        if (kind == 's' && value)
            read_string(caller, value, text, precision < 0 ? sizeof text : (size_t)precision + 1);
        else if (kind == 'c')
            snprintf(text, sizeof text, "%c", (char)value);
        else
            snprintf(text, sizeof text,
                     value         ? "0x%" PRIx64
                     : kind == 's' ? "(null)"
                                   : "(nil)",
                     value);
        snprintf(out, size, format, width, kind == 's' ? precision : -1, text);
    } else {
        snprintf(out, size, "%%%.1s", kind == '%' ? "" : &at[halves + longs]);
    }
    return at + halves + longs + (kind != '\0');
}

static uint64_t print(struct caller *caller, uint64_t format_address)
{
    struct bytes *printed = &caller->warp->block->cluster->printed;
    char format[MAX_STRING], field[MAX_STRING + 2 * MAX_FIELD];
    uint64_t conversions = 0;
    read_string(caller, format_address, format, sizeof format);
    const uint64_t limit = caller->warp->runner->grid->instruction_limit;
    for (const char *at = format;
         *at && printed->count < MAX_PRINTED && caller->warp->toil <= limit;) {
        const size_t plain = strcspn(at, "%");
        put_bytes(printed, at, plain);
        at += plain;
        if (*at) {
            conversions += at[1] != '%';
            at = convert(caller, at + 1, field, sizeof field);
            caller->warp->toil++;
            put_bytes(printed, field, strlen(field));
        }
    }
    return conversions;
}

static void fail_assertion(const struct caller *caller, uint64_t text_address)
{
    char text[MAX_FIELD] = "";
    if (text_address)
        read_string(caller, text_address, text, sizeof text);
    warp_fault_as(FAULT_ASSERT, caller->warp, caller->node, caller->lane, "an assertion failed%s%s",
                  *text ? ": " : "", text);
}

static uint64_t allocate(struct runner *runner, uint64_t size)
{
    const uint64_t address = heap_allocate(runner->grid->memory, size);
    if (address)
        races_fresh(runner->races, address, size, "a block from malloc");
    return address;
}

static const char *why_absent(const char *name)
{
    if (text_starts_with(name, "cuda") || text_starts_with(name, "__cuda"))
        return "but kernels cannot launch kernels or use the runtime. Do that from the host";
    return "which has no body here. Define it in the kernel's own source file, or in a header";
}

uint64_t library_call(struct warp_state *warp, const struct node *node, unsigned lane,
                      const char *name, const uint64_t *arguments)
{
    struct caller caller = {warp, node, lane, arguments[1]};
    struct memory *memory = warp->runner->grid->memory;
    const bool has_values = warp->runner->has_values;
    if (strcmp(name, "vprintf") == 0)
        return has_values ? print(&caller, arguments[0]) : 0;
    if (strcmp(name, "malloc") == 0)
        return has_values ? allocate(warp->runner, arguments[0]) : 0;
    if (strcmp(name, "__assertfail") == 0)
        fail_assertion(&caller, arguments[0]);
    else if (strcmp(name, "free") != 0)
        warp_fault(warp, node, lane, "it calls %.100s, %s", name, why_absent(name));
    else if (!heap_release(memory, arguments[0]))
        warp_fault(warp, node, lane,
                   "it frees 0x%" PRIx64 ", which malloc did not give it, or frees it twice",
                   arguments[0]);
    return 0;
}
