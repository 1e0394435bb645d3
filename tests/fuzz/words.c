/* Changes text a word or a line at a time, so that most mutants get past the lexer. */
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

/* Something that could stand where the word does. */
static const char *alternative(const struct bytes *text, struct span word, uint64_t *random)
{
    static const char *const numbers[] = {"0", "1", "2", "3", "4", "8", "16", "31", "32", "33", "64", "128", "255", "256", "1024",
        "65535", "65536", "524288", "0x7fffffff", "0x80000000", "4294967296", "-1", "-16", "0x8000000000000000", "1e300"};
    static const char *const operands[] = {"_", "0", "-1", "{}", "{_, _}", "%laneid", "%tid.y", "%clock", "[0]", "0f7FC00000"};
    static const char *const modifiers[] = {
#define MODIFIER(id, spelling) spelling,
#include "ptx/modifiers.def"
#undef MODIFIER
        "global", "shared", "shared::cluster", "local", "const", "param", "row", "col",
        "m8n8k4", "m16n8k8", "m16n8k256", "m32n8k16", "m64n256k16", "m64n8k256", "m256n256k256", "m0n0k0"};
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
        replace(text, (struct span){old.start, choice == 2 ? 0 : old.length}, text->items + other.start, other.length);
    } else if (choice < 6) {
        /* Prefer a word of the same kind: a register for a register. */
        for (unsigned i = 0; i < 16 && old.length && (!other.length || text->items[other.start] != text->items[old.start]); i++)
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
