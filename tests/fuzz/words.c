/* Changes and invents text a word or a line at a time, so that most of it gets past the lexer. */
#include <ctype.h>

#include "base/hash.h"
#include "fuzz/targets.h"
#include "ptx/instruction.h"

struct span {
    size_t start, length;
};

static bool in_word(uint8_t c)
{
    return isalnum(c) || c == '_' || c == '%' || c == '$';
}

static bool in_line(uint8_t c)
{
    return c != '\n';
}

/* The run of such characters at a random place, or the next one after it. */
static struct span choose_span(const struct bytes *text, bool (*belongs)(uint8_t), uint64_t *random)
{
    size_t start = hash_below(random_next(random), (uint32_t)text->count);
    while (start < text->count && !belongs(text->items[start]))
        start++;
    size_t end = start;
    while (start && belongs(text->items[start - 1]))
        start--;
    while (end < text->count && belongs(text->items[end]))
        end++;
    return (struct span){start, end - start};
}

static void replace(struct bytes *text, struct span old, const void *with, size_t length)
{
    struct bytes changed = {0};
    put_bytes(&changed, text->items, old.start);
    put_bytes(&changed, with, length);
    put_bytes(&changed, text->items + old.start + old.length, text->count - old.start - old.length);
    bytes_free(text);
    *text = changed;
}

#define ANY(list) (list)[hash_below(random_next(random), COUNT_OF(list))]

static const char *const modifiers[] = {
#define MODIFIER(id, spelling) spelling,
#include "ptx/modifiers.def"
#undef MODIFIER
    "global",     "shared",    "shared::cluster", "local",   "const",     "param",
    "row",        "col",       "m8n8k4",          "m16n8k8", "m16n8k256", "m32n8k16",
    "m64n256k16", "m64n8k256", "m256n256k256",    "m0n0k0"};

/* Something that could stand where the word does. */
static const char *alternative(const struct bytes *text, struct span word, uint64_t *random)
{
    static const char *const numbers[] = {
        "0",          "1",          "2",          "3",     "4",     "8",
        "16",         "31",         "32",         "33",    "64",    "128",
        "255",        "256",        "1024",       "65535", "65536", "524288",
        "0x7fffffff", "0x80000000", "4294967296", "-1",    "-16",   "0x8000000000000000",
        "1e300"};
    static const char *const operands[] = {"_",       "0",      "-1",     "{}",  "{_, _}",
                                           "%laneid", "%tid.y", "%clock", "[0]", "0f7FC00000"};
    const uint8_t first = word.length ? text->items[word.start] : 0;
    if (isdigit(first))
        return ANY(numbers);
    if (first == '%')
        return ANY(operands);
    if (word.start && text->items[word.start - 1] == '.')
        return random_next(random) % 2 ? ANY(modifiers) : ANY(ptx_types).name;
    return ANY(ptx_opcodes).name;
}

void mutate_words(struct bytes *text, uint64_t *random)
{
    if (!text->count)
        return;
    const unsigned choice = hash_below(random_next(random), 10);
    const struct span old = choose_span(text, choice < 3 ? in_line : in_word, random);
    struct span other = choose_span(text, choice < 3 ? in_line : in_word, random);
    if (choice < 3) {
        /* Drop a line, or put another in its place or before it. */
        other.length = choice ? min_u64(other.length + 1, text->count - other.start) : 0;
        replace(text, (struct span){old.start, choice == 2 ? 0 : old.length},
                text->items + other.start, other.length);
    } else if (choice < 6) {
        /* Prefer a word of the same kind: a register for a register. */
        for (unsigned i = 0; i < 16 && old.length &&
                             (!other.length || text->items[other.start] != text->items[old.start]);
             i++)
            other = choose_span(text, in_word, random);
        replace(text, old, text->items + other.start, other.length);
    } else {
        const char *word = alternative(text, old, random);
        const bool adds = choice == 6 && old.start && text->items[old.start - 1] == '.';
        if (adds)
            replace(text, (struct span){old.start, 0}, ".", 1);
        replace(text, (struct span){old.start, adds ? 0 : old.length}, word, strlen(word));
    }
}

static void put_text(struct bytes *text, const char *first, const char *second)
{
    put_bytes(text, first, strlen(first));
    put_bytes(text, second, strlen(second));
}

static void put_operand(struct bytes *text, char role, uint64_t *random)
{
    static const char *const registers[] = {"%r0", "%r1", "%r2",   "%r3", "%d1",   "%d2", "%h",
                                            "%p",  "%q",  "%byte", "%v",  "%wide", "_"};
    static const char *const others[] = {"0",          "1",   "4",       "16",  "32", "-1", "255",
                                         "0f3F800000", "!%p", "%laneid", "%d0", "s",  "l",  "f"};
    static const char *const addresses[] = {"[%d0]",   "[%d0+16]", "[%d3]", "[%r2]",          "[s]",
                                            "[s+128]", "[l]",      "[p]",   "[%d4, {%r0, 0}]"};
    static const unsigned lengths[] = {0, 1, 2, 2, 3, 4, 4, 8, 64};
    if (role == 'l' || role == 'a' || (role == '*' && random_next(random) % 2)) {
        put_text(text, role == 'l' ? "AFTER" : ANY(addresses), "");
        return;
    }
    const bool is_list = random_next(random) % 4 == 0;
    put_text(text, is_list ? "{" : "", "");
    for (unsigned i = 0, count = is_list ? ANY(lengths) : 1; i < count; i++)
        put_text(text, i ? ", " : "",
                 role == 'd' || random_next(random) % 2 ? ANY(registers) : ANY(others));
    put_text(text, is_list ? "}" : "", role == 'd' && random_next(random) % 8 == 0 ? "|%q" : "");
}

static void put_instruction(struct bytes *text, uint64_t *random)
{
    static const char *const usual[] = {"global", "shared", "sync",     "rn",      "lo",
                                        "wide",   "add",    "lt",       "v2",      "v4",
                                        "tensor", "m8n8",   "m16n8k16", "m64n8k16"};
    static const char *const types[] = {"b32", "u32", "s32", "b64", "u64", "s64",
                                        "f32", "f64", "f16", "b16", "pred"};
    const struct ptx_opcode_info *opcode =
        &ptx_opcodes[PTX_ADD + hash_below(random_next(random), PTX_OPCODE_COUNT - PTX_ADD)];
    put_text(text, random_next(random) % 4 ? "" : "@%p ", opcode->name);
    for (uint64_t i = random_next(random) % 4; i; i--)
        put_text(text, ".", random_next(random) % 2 ? ANY(usual) : ANY(modifiers));
    for (unsigned i = ANY(((const unsigned[]){0, 1, 1, 1, 1, 2, 2, 3, 4})); i; i--)
        put_text(text, ".", random_next(random) % 2 ? ANY(types) : ANY(ptx_types).name);
    for (const char *role = opcode->operands; *role && (*role != '?' || random_next(random) % 2);
         role++) {
        if (*role != '?') {
            put_text(text, role == opcode->operands + (*opcode->operands == '?') ? " " : ", ", "");
            put_operand(text, *role, random);
        }
    }
    put_text(text, ";\n", "");
}

struct bytes invent_kernel(uint64_t *random)
{
    struct bytes text = {0};
    put_text(&text,
             ".func f() {}\n.entry k(.param .align 64 .b8 map[128], .param .u64 p) {\n"
             ".reg .b32 %r<5>; .reg .b64 %d<5>; .reg .b16 %h; .reg .b8 %byte; .reg .pred %p, %q;\n"
             ".reg .v2 .b32 %v; .reg .b128 %wide; .shared .align 1024 .b8 s[4096];\n"
             ".local .align 16 .b8 l[64]; ld.param.u64 %d0, [p]; cvta.param.u64 %d4, map;\n"
             "mov.u32 %r0, %tid.x; mov.u32 %r1, 7; mov.u32 %r2, s; ld.global.u32 %r3, [%d0];\n"
             "mad.wide.u32 %d3, %r0, 32, %d0; cvt.u64.u32 %d1, %r0; mov.u64 %d2, -1;\n"
             "setp.lt.u32 %p, %r0, 40; mov.u32 %r4, 0;\n",
             "AGAIN:\n");
    for (uint64_t i = random_next(random) % 2; i < 2; i++)
        put_instruction(&text, random);
    put_text(&text,
             random_next(random) % 2
                 ? "AFTER:\n"
                 : "AFTER: add.u32 %r4, %r4, 1; setp.lt.u32 %q, %r4, 4; @%q bra AGAIN;\n",
             "st.v4.b32 [%d3], {%r0, %r1, %r2, %r3}; @%p st.v2.b64 [%d3+16], {%d1, %d2};\n"
             "@%q st.b16 [%d3], %h; st.b8 [%d3], %byte; st.v2.b32 [%d3], %v;\n}\n");
    return text;
}
