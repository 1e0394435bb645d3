#include "support/trials.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/hash.h"

enum { MAX_RESULTS = 2, BLOCK = 128, THREADS = 3 * BLOCK, SAMPLED = 5 };
enum variant { ON_REGISTERS, ON_CONSTANTS, IN_PLACE, VARIANT_COUNT };

#define UNTOUCHED UINT64_C(0x5555555555555555)

struct experiment {
    const struct rule *rule;
    const char *mnemonic;
    struct spelling spelling;
    unsigned result_count, source_count, threads, variants;
    const char *source_letters;
    const struct type *types[MAX_RESULTS + MAX_SOURCES]; /* of the results, and then the sources */
    bool is_constant[MAX_SOURCES];                       /* in ON_CONSTANTS */
    uint64_t constants[MAX_SOURCES];
    uint64_t (*sources)[MAX_SOURCES];
    uint64_t (*results)[VARIANT_COUNT + 1][MAX_RESULTS]; /* the last is %global */
};

bool has(const struct trial *trial, const char *word)
{
    for (unsigned i = 0; *trial->is->words[i]; i++) {
        const char *mine = trial->is->words[i];
        if (mine[0] == word[0] && mine[1] == word[1] && strcmp(mine, word) == 0)
            return true;
    }
    return false;
}

static struct spelling read_spelling(const char *mnemonic)
{
    struct spelling spelling = {.rounding = 'n'};
    unsigned words = 0;
    for (const char *at = mnemonic; *at; at += *at == '.') {
        char word[sizeof *spelling.words];
        snprintf(word, sizeof word, "%.*s", (int)strcspn(at, "."), at);
        at += strcspn(at, ".");
        const struct type *type = type_named(word);
        if (type) {
            spelling.type = spelling.type ? spelling.type : type;
            spelling.last = type;
            continue;
        }
        memcpy(spelling.words[words++], word, sizeof word);
        if (strcmp(word, "rna") == 0)
            spelling.rounding = 'a';
        else if (word[0] == 'r' && strchr("nzmp", word[1]))
            spelling.rounding = word[1];
    }
    return spelling;
}

static const struct type *type_for(const struct spelling *spelling, char letter)
{
    static const char letters[] = "phrqnk";
    static const char *const names[] = {"pred", "b16", "b32", "b64", "u32", "u32"};
    const struct type *type = letter == 'u' || letter == 'x' ? spelling->last : spelling->type;
    if (strchr(letters, letter))
        type = type_named(names[strchr(letters, letter) - letters]);
    else if (type && letter == 'w')
        type = type_named(type->bits == 16 ? "b32" : "b64");
    expect(type, "%s names no type", spelling->words[0]);
    return type;
}

static unsigned width(const struct type *type)
{
    return type->bits * type->parts;
}

/* Most registers have 16 bits at least. Above a narrower source, there is litter. */
static unsigned register_width(const struct type *type)
{
    return width(type) < 16 && type->kind != 'p' ? 16 : width(type);
}

/* Every pair of edges comes first. Later sources are often close to the first, or cancel it. */
static uint64_t choose_part(const struct experiment *x, unsigned thread, unsigned source,
                            unsigned part, uint64_t *random)
{
    const struct type *type = x->types[x->result_count + source];
    const uint64_t choice = random_next(random), shift = (uint64_t)part * type->bits;
    const uint64_t first = x->sources[thread][0] >> shift, next = x->sources[thread][1] >> shift;
    const char letter = x->source_letters[source];
    const unsigned warp = thread / 32;
    if (letter == 'x')
        return part && type->bits == 16 ? ~thread : thread >> shift;
    if (letter == 'k')
        return thread ? x->sources[0][source] : choice % 256;
    if (letter == 'n')
        return choice % 8 ? hash_below(choice, choice & 8 ? 34 : 68) : random_value(type, random);
    if (letter == 'p' || letter == 'f')
        return (warp % 4 < 2    ? warp
                : warp % 4 == 2 ? thread % 2
                                : choice % 3)
               << (warp & 4 ? type->bits - 1 : 0);
    const unsigned edge = source ? thread / EDGE_COUNT : thread;
    if (source < 2 && thread < (x->source_count > 1 ? EDGE_COUNT * EDGE_COUNT : EDGE_COUNT))
        return edge_value(type, (edge + 5 * part) % EDGE_COUNT);
    if (source == 2 && type->kind == 'f' && choice % 4 == 0)
        return float_bits(type, -value_of(type, first) * value_of(type, next), false, 'n');
    if (source == 1 && choice % 4 == 0)
        return (first + hash_below(choice, 3) - 1) ^ (choice & 4 ? bit(type->bits - 1) : 0);
    return random_value(type, random);
}

static void choose_sources(struct experiment *x, uint64_t *random)
{
    for (unsigned thread = 0; thread < x->threads; thread++) {
        for (unsigned i = 0; i < x->source_count; i++) {
            const struct type *type = x->types[x->result_count + i];
            for (unsigned part = 0; part < type->parts; part++)
                x->sources[thread][i] |=
                    (choose_part(x, thread, i, part, random) & ones(type->bits))
                    << part * type->bits;
            if (width(type) == 8)
                x->sources[thread][i] |= random_next(random) & 0xff00;
        }
    }
    /* PTX has no literals of packed types or of narrow floats. */
    const unsigned chosen = 1 + hash_below(random_next(random), (uint32_t)ones(x->source_count));
    for (unsigned i = 0; i < x->source_count; i++) {
        const struct type *type = x->types[x->result_count + i];
        x->is_constant[i] = chosen >> i & 1 && type->kind != 'p' && type->parts == 1 &&
                            type->bits >= (type->kind == 'f' ? 32 : 16);
        x->constants[i] = x->sources[hash_below(random_next(random), x->threads)][i];
    }
}

/* The source that shares its register with the first result, or MAX_SOURCES. */
static unsigned overwritten(const struct experiment *x)
{
    for (unsigned i = 0; i < x->source_count; i++)
        if (register_width(x->types[x->result_count + i]) == register_width(x->types[0]))
            return i;
    return MAX_SOURCES;
}

static void emit_operand(struct source *out, const struct experiment *x, enum variant variant,
                         unsigned operand)
{
    if (operand == 0 && variant == IN_PLACE && overwritten(x) < MAX_SOURCES)
        operand = x->result_count + overwritten(x);
    const struct type *type = x->types[operand];
    const unsigned source = operand - x->result_count;
    if (operand < x->result_count ||
        !(x->source_letters[source] == 'k' || (variant == ON_CONSTANTS && x->is_constant[source])))
        emit(out, "%%v%u", operand);
    else if (type->kind == 'f')
        emit(out, "0%c%0*" PRIX64, type->bits == 32 ? 'f' : 'd', (int)type->bits / 4,
             x->constants[source]);
    else if (x->constants[source] % 3)
        emit(out, "%" PRId64, signed_value(x->constants[source], type->bits));
    else
        emit(out, "0x%" PRIx64 "U", x->constants[source]);
}

static void emit_variant(struct source *out, const struct experiment *x, enum variant variant)
{
    for (unsigned i = 0; variant == IN_PLACE && i < x->result_count; i++)
        if (x->types[i]->kind == 'p')
            emit(out, "mov.pred %%v%u, 1;\n", i);
        else
            emit(out, "mov.b%u %%v%u, %" PRIu64 ";\n", register_width(x->types[i]), i,
                 UNTOUCHED & ones(register_width(x->types[i])));
    char plain[32];
    snprintf(plain, sizeof plain, "$ #0%.*s;", 4 * (int)x->source_count, ", #1, #2, #3, #4");
    const char *code = x->rule->code ? x->rule->code : plain;
    emit(out, "%s", variant == IN_PLACE && !x->rule->code ? "@!%skips " : "");
    for (const char *at = code; *at; at++) {
        const size_t length = strcspn(at, "$#");
        emit(out, "%.*s", (int)length, at);
        if (!*(at += length))
            break;
        if (*at == '$')
            emit(out, "%s", x->mnemonic);
        else
            emit_operand(out, x, variant, (unsigned)(*++at - '0'));
    }
    for (unsigned i = 0; i < x->result_count; i++) {
        const bool is_predicate = x->types[i]->kind == 'p';
        if (is_predicate)
            emit(out, "\nselp.b32 %%s0, 1, 0, ");
        else
            emit(out, "\nst.global.b%u [%%out+%u], ", register_width(x->types[i]),
                 16 * variant + 8 * i);
        emit_operand(out, x, variant, i);
        if (is_predicate)
            emit(out, "; st.global.b32 [%%out+%u], %%s0", 16 * variant + 8 * i);
        emit(out, ";\n");
    }
}

/* Even and odd lanes form groups of their own. */
static uint32_t members_of(unsigned lane)
{
    return 0x55555555U << lane % 2;
}

static void emit_body(struct source *out, const struct experiment *x)
{
    emit(out, ".reg .b64 %%in, %%out, %%global; .reg .b32 %%s<2>, %%shared, %%members;\n"
              ".reg .pred %%skips; and.b32 %%s0, %%thread, 1; setp.eq.u32 %%skips, %%s0, 0;\n"
              "mad.wide.u32 %%in, %%thread, 32, %%buffer0;\n"
              "mad.wide.u32 %%out, %%thread, 64, %%buffer1;\n");
    if (x->rule->code)
        emit(out,
             ".local .align 16 .b8 scratch[16]; add.u64 %%global, %%out, 48;\n"
             "mad.lo.u32 %%shared, %%place2, 16, %%tile; shl.b32 %%members, 0x55555555, %%s0;\n");
    for (unsigned i = 0; i < x->result_count + x->source_count; i++) {
        const unsigned bits = register_width(x->types[i]), offset = 8 * (i - x->result_count);
        if (bits == 1)
            emit(out, ".reg .pred %%v%u;\n", i);
        else
            emit(out, ".reg .b%u %%v%u;\n", bits, i);
        if (i >= x->result_count && bits == 1)
            emit(out, "ld.global.b32 %%s0, [%%in+%u]; setp.ne.b32 %%v%u, %%s0, 0;\n", offset, i);
        else if (i >= x->result_count)
            emit(out, "ld.global.b%u %%v%u, [%%in+%u];\n", bits, i, offset);
    }
    for (enum variant variant = 0; variant < x->variants; variant++)
        emit_variant(out, x, variant);
}

static bool agrees(const struct trial *trial, const struct type *type, uint64_t got, uint64_t want)
{
    if (trial->unspecified || ((got ^ want) & ones(type->bits)) == 0)
        return true;
    if (type->kind != 'f')
        return false;
    const real value = value_of(type, got), wanted = value_of(type, want);
    return isnan(wanted) ? trial->any_nan && isnan(value)
                         : trial->tolerance > 0 && fabsl(value - wanted) <= trial->tolerance;
}

/* A packed result's part comes from the same part of each source, or else from one source each. */
static struct trial trial_of(const struct experiment *x, unsigned thread, unsigned part)
{
    uint64_t values[MAX_SOURCES] = {0};
    const bool is_split = x->types[0]->parts > 1;
    for (unsigned i = 0; i < x->source_count; i++) {
        const struct type *type = x->types[x->result_count + i];
        values[i] = x->sources[thread][i];
        if (is_split && type->parts > 1)
            values[i] = values[i] >> part * type->bits & ones(type->bits);
    }
    if (is_split && x->types[x->result_count]->parts == 1)
        values[0] = values[1 - part];
    return (struct trial){
        &x->spelling, values[0],
        values[1],    values[2],
        values[3],    (const uint64_t(*)[MAX_SOURCES])x->sources + (thread - thread % 32),
        thread % 32,  .members = members_of(thread % 32)};
}

static void check_thread(const struct experiment *x, enum variant variant, unsigned thread)
{
    const struct type *type = x->types[0];
    const uint64_t *got = x->results[thread][variant], *sources = x->sources[thread];
    if (variant == IN_PLACE && !x->rule->code && thread % 2 == 0) {
        const uint64_t old = overwritten(x) < MAX_SOURCES ? sources[overwritten(x)] : UNTOUCHED;
        expect(got[0] == (old & ones(register_width(type))), "%s ignores its guard", x->mnemonic);
        return;
    }
    for (unsigned part = 0; part < type->parts; part++) {
        struct trial trial = trial_of(x, thread, part);
        const uint64_t want = x->rule->model(&trial), mine = got[0] >> part * type->bits;
        bool ok = agrees(&trial, type, mine, want);
        if (x->result_count > 1)
            ok = ok && agrees(&trial, x->types[1], got[1], trial.second);
        if (width(type) == 8)
            ok = ok && mine >> 8 == (type->kind == 's' && mine & 0x80 ? 0xff : 0);
        expect(ok,
               "%s (variant %d, lane %u) of %" PRIx64 ", %" PRIx64 ", %" PRIx64 ", %" PRIx64
               " gives %" PRIx64 " and %" PRIx64 ", not %" PRIx64 " in part %u and %" PRIx64,
               x->mnemonic, variant, trial.lane, sources[0], sources[1], sources[2], sources[3],
               got[0], got[1], want & ones(type->bits), part, trial.second);
    }
}

static void run_experiment(struct experiment *x, uint64_t seed, bool unoptimised)
{
    x->sources = calloc(x->threads, sizeof *x->sources);
    x->results = calloc(x->threads, sizeof *x->results);
    expect(x->sources && x->results, "out of memory");
    choose_sources(x, &seed);
    struct source body = {.length = 0};
    emit_body(&body, x);
    run_ptx(&(struct ptx_test){body.text, NULL, x->threads / BLOCK, BLOCK,
                               .unoptimised = unoptimised,
                               .buffers = {{x->sources, x->threads * sizeof *x->sources},
                                           {x->results, x->threads * sizeof *x->results}}});
    for (unsigned thread = 0; thread < x->threads; thread++) {
        check_thread(x, ON_REGISTERS, thread);
        if (x->variants > IN_PLACE && thread % SAMPLED == 0)
            check_thread(x, IN_PLACE, thread);
    }
    for (unsigned thread = 0; thread < x->threads; thread++)
        for (unsigned i = 0; i < x->source_count; i++)
            x->sources[thread][i] = x->is_constant[i] ? x->constants[i] : x->sources[thread][i];
    for (unsigned thread = 0; x->variants > ON_CONSTANTS && thread < x->threads; thread += SAMPLED)
        check_thread(x, ON_CONSTANTS, thread);
    free(x->sources);
    free(x->results);
}

static void check_spelling(const char *mnemonic, const void *context)
{
    const struct rule *rule = context;
    struct experiment x = {rule, mnemonic, read_spelling(mnemonic),
                           .result_count = (unsigned)strcspn(rule->operands, "=")};
    x.source_letters = rule->operands + x.result_count + 1;
    x.source_count = (unsigned)strlen(x.source_letters);
    expect(x.result_count - 1 < MAX_RESULTS && x.source_count <= MAX_SOURCES,
           "a rule has bad operands");
    for (unsigned i = 0; i < x.result_count + x.source_count; i++)
        x.types[i] = type_for(&x.spelling, rule->operands[i + (i >= x.result_count)]);
    const bool is_exhaustive = *x.source_letters == 'x';
    x.threads = is_exhaustive ? 1 << 16 : x.source_count > 1 ? THREADS : BLOCK;
    x.variants = is_exhaustive ? 1 : VARIANT_COUNT;

    uint64_t seed = 0;
    for (const char *at = mnemonic; *at; at++)
        seed = hash_u64(seed + (unsigned char)*at);
    const char *asked = getenv("GPUSIM_SEEDS");
    const unsigned long rounds = asked && !is_exhaustive ? strtoul(asked, NULL, 10) : 1;
    for (unsigned long round = 0; round < rounds; round++)
        run_experiment(&x, hash_u64(seed + round), (seed + round) % 2);
}

void check_rules(const struct rule *rules, size_t count)
{
    for (size_t i = 0; i < count; i++)
        expand(rules[i].pattern, check_spelling, &rules[i]);
}
