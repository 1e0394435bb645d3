#include "support/random_ptx.h"

#include <stdarg.h>

#include "base/error.h"
#include "base/hash.h"
#include "ptx/instruction.h"

/* Each kind of register has some variables, and then temporaries that are written once. */
enum { VARIABLES = 5, MOST_IN_SCOPE = 256, DEEPEST = 3, SHARED_BYTES = 128 };

static const char kinds[] = "rdfp"; /* 32 bits, 64 bits, float and predicate */

struct scope {
    unsigned count[4];
};

struct writer {
    FILE *out;
    uint64_t seed;
    unsigned budget, labels, temporaries, depth;
    unsigned in_scope[4][MOST_IN_SCOPE];
    struct scope scope;
};

static unsigned below(struct writer *w, size_t count)
{
    return hash_below(random_next(&w->seed), (uint32_t)count);
}

#define ONE_OF(w, choices) (choices)[below(w, COUNT_OF(choices))]

static void say(struct writer *w, const char *format, ...) PRINTF_LIKE(2, 3);
static void say(struct writer *w, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(w->out, format, arguments);
    va_end(arguments);
}

static void say_register(struct writer *w, unsigned kind)
{
    const unsigned count = w->scope.count[kind], back = below(w, 2 + below(w, 6));
    const bool is_temporary = back < count && below(w, 3);
    say(w, "%c%u", kinds[kind],
        is_temporary ? w->in_scope[kind][count - 1 - back] : below(w, VARIABLES));
}

/*
 * In a pattern, $r is a source of that kind, $R the result, $c a constant, $s a source or a
 * constant, $o an offset within 64 bytes and $v one for a vector. $0 to $3 are its own registers.
 */
static void say_pattern(struct writer *w, const char *pattern)
{
    static const char *const constants[] = {"0",  "1",   "2",    "3",          "4",
                                            "8",  "16",  "31",   "32",         "-1",
                                            "-4", "255", "1024", "0x7fffffff", "0x80000000"};
    const bool is_guarded = below(w, 8) == 0 && !strchr(pattern, ';');
    const unsigned own = w->temporaries;
    unsigned result_kind = 4, result = 0;
    w->temporaries += 5;
    if (is_guarded) {
        say(w, "@%s", below(w, 2) ? "!" : "");
        say_register(w, 3);
    }
    for (say(w, " "); *pattern; pattern++) {
        const int letter = *pattern == '$' ? *++pattern : 0;
        if (!letter) {
            fputc(*pattern, w->out);
        } else if (letter >= '0' && letter <= '3') {
            say(w, "%u", own + (unsigned)(letter - '0'));
        } else if (letter == 'o' || letter == 'v') {
            say(w, "%u", letter == 'o' ? 4 * below(w, 16) : 16 * below(w, 4));
        } else if (letter == 'c' || (letter == 's' && below(w, 2))) {
            say(w, "%s", ONE_OF(w, constants));
        } else if (letter >= 'a') {
            say_register(w, letter == 's' ? 0 : (unsigned)(strchr(kinds, letter) - kinds));
        } else {
            result_kind = (unsigned)(strchr(kinds, letter - 'A' + 'a') - kinds);
            result = is_guarded || below(w, 3) == 0 ? below(w, VARIABLES) : own + 4;
            say(w, "%c%u", kinds[result_kind], result);
        }
    }
    say(w, ";\n");
    if (result >= VARIABLES && w->scope.count[result_kind] < MOST_IN_SCOPE)
        w->in_scope[result_kind][w->scope.count[result_kind]++] = result;
}

// NOLINTBEGIN(bugprone-suspicious-missing-comma): the long ones are split across lines
static const char *const patterns[] = {
    "add.s32 $R, $r, $s",
    "add.s32 $R, $r, $c",
    "add.u32 $R, $s, $r",
    "sub.s32 $R, $s, $s",
    "mul.lo.s32 $R, $s, $s",
    "mad.lo.s32 $R, $r, $s, $s",
    "shl.b32 $R, $s, $s",
    "shr.s32 $R, $s, $s",
    "shr.u32 $R, $r, $c",
    "and.b32 $R, $r, $s",
    "or.b32 $R, $r, $s",
    "xor.b32 $R, $s, $s",
    "not.b32 $R, $s",
    "neg.s32 $R, $s",
    "min.s32 $R, $s, $s",
    "max.u32 $R, $s, $s",
    "bfe.u32 $R, $r, 3, 5",
    "div.u32 $R, $r, $s",
    "rem.s32 $R, $r, $s",
    "selp.b32 $R, $s, $s, $p",
    "mov.b32 $R, $r",
    "mov.b32 $R, $s",
    "mov.u32 $R, %tid.x",
    "mov.b32 $R, $f",
    "mov.b32 $F, $r",
    "mov.b64 $D, $d",
    "mov.b64 $D, $c",
    "mov.b64 $D, {$r, $r}",
    "mov.b64 {_, $R}, $d",
    "add.s64 $D, $d, $d",
    "add.s64 $D, $d, $c",
    "shl.b64 $D, $d, $c",
    "shr.s64 $D, $d, $c",
    "or.b64 $D, $d, $c",
    "and.b64 $D, $d, $c",
    "mul.lo.s64 $D, $d, $d",
    "mul.wide.s32 $D, $s, $c",
    "mul.wide.u32 $D, $r, $c",
    "mad.wide.s32 $D, $r, $c, $d",
    "cvt.s64.s32 $D, $s",
    "cvt.u64.u32 $D, $r",
    "cvt.u32.u64 $R, $d",
    "cvt.s32.s8 $R, $r",
    "cvt.u32.u16 $R, $r",
    "setp.lt.s32 $P, $s, $s",
    "setp.ge.u32 $P, $s, $s",
    "setp.ne.b32 $P, $r, $s",
    "setp.gt.s64 $P, $d, $d",
    "setp.lt.and.s32 $P, $r, $s, !$p",
    "and.pred $P, $p, $p",
    "or.pred $P, $p, $p",
    "not.pred $P, $p",
    "mov.pred $P, $p",
    "mov.pred $P, -1",
    "mov.pred $P, 0",
    "cvt.rn.f32.s32 $F, $r",
    "add.f32 $F, $f, $f",
    "mul.f32 $F, $f, $f",
    "neg.f32 $F, $f",
    "mov.b32 r$0, $r; add.s32 r$1, r$0, $c; mul.wide.s32 d$2, r$0, 4; mul.wide.s32 d$3, r$1, 4; "
    "xor.b64 $D, d$2, d$3",
    "and.b32 r$0, $r, 15; and.b32 r$1, $r, 15; add.s32 r$2, r$0, r$1; or.b32 r$3, r$2, 16; "
    "mad.lo.s32 r1, r1, 3, r$3",
    "@p0 mov.b32 r2, r3; not.pred p0, p0; @p0 add.s32 r4, r2, 1",
    "st.global.u32 [walk + 4], $r; xor.b64 walk, walk, 4; ld.global.u32 $R, [walk]",
    "mov.b32 r$0, 0; P$0: .pragma \"nounroll\"; setp.ne.s32 p$0, r$0, 0; mad.lo.s32 r$1, r$0, 7, "
    "$r; @p$0 add.s32 r1, r1, r$2; mov.b32 r$2, r$1; add.s32 r$0, r$0, 1; setp.lt.s32 p$1, r$0, 3; "
    "@p$1 bra P$0",
    "add.cc.u32 r$0, $r, $r; addc.u32 $R, r$0, $r",
    "and.b32 r$0, $r, 48; or.b32 r$1, r$0, $o; add.s32 r$2, r$1, $c; mul.wide.s32 $D, r$2, 4",
    "ld.global.u32 $R, [own + $o]",
    "st.global.u32 [own + $o], $s",
    "ld.u32 $R, [own + $o]",
    "st.u64 [own + $v], $d",
    "ld.global.s32 $D, [own + $o]",
    "ld.global.u8 $R, [own + $o]",
    "st.global.v4.u32 [own + $v], {$r, $s, $r, $r}",
    "atom.global.add.u32 $R, [own + $o], $r",
    "and.b32 r$0, $r, 15; mul.wide.u32 d$1, r$0, 4; add.s64 d$2, own, d$1; st.global.u32 [d$2 + "
    "$o], $r",
    "and.b32 r$0, $r, 7; add.s32 r$1, r$0, 2; mad.wide.s32 d$2, r$1, 4, own; ld.global.u32 $R, "
    "[d$2]",
    "add.s64 d$0, own, $o; add.s64 d$1, d$0, 64; ld.global.u32 $R, [d$1 + -4]",
    "ld.shared.u32 $R, [tile + $o]",
    "atom.shared.add.u32 $R, [tile + $o], $r",
    "ld.shared.f32 $F, [tile + $o]",
    "st.shared.u32 [tile + $o], $r",
    "ld.shared.u32 r$0, [tile + 4]; st.shared.u32 [tile + $o], $r; ld.shared.u32 r$1, [tile]; "
    "sub.s32 $R, r$0, r$1",
    "and.b32 r$0, $r, 56; add.s32 r$1, tile, r$0; ld.shared.u32 r$2, [r$1]; ld.shared.u32 r$3, "
    "[r$1 + 4]; sub.s32 $R, r$2, r$3",
    "ld.shared.v2.u32 {r$0, r$1}, [tile + 24]; ld.shared.u32 r$2, [tile + 16]; ld.shared.u32 r$3, "
    "[tile + 20]; lop3.b32 $R, r$1, r$2, r$3, 0x1e",
    "sub.s32 r$0, tile, 4096; add.s32 r$1, r$0, 4096; st.shared.u32 [r$1 + $o], $r",
    "cvt.u64.u32 d$0, tile; cvta.shared.u64 d$1, d$0; st.u32 [d$1 + $o], $r",
};
// NOLINTEND(bugprone-suspicious-missing-comma)

static void write_statements(struct writer *w, unsigned count);

static void write_body(struct writer *w)
{
    const struct scope outer = w->scope;
    w->depth++;
    write_statements(w, 1 + below(w, 1 + below(w, 12)));
    w->depth--;
    w->scope = outer;
}

static void branch_sometimes(struct writer *w, char name, unsigned label)
{
    say(w, "@%s", below(w, 2) ? "!" : "");
    say_register(w, 3);
    say(w, " bra %c%u;\n", name, label);
}

static void write_if(struct writer *w)
{
    const unsigned label = w->labels++;
    const bool has_else = below(w, 2);
    branch_sometimes(w, 'E', label);
    if (below(w, 4) == 0)
        say(w, "bra T%u;\nT%u:\n", label, label);
    write_body(w);
    say(w, has_else ? "bra J%u;\nE%u:\n" : "J%u:\nE%u:\n", label, label);
    if (has_else) {
        write_body(w);
        say(w, "J%u:\n", label);
    }
}

/* Lanes go round different numbers of times, and the counter may be close to wrapping. */
static void write_loop(struct writer *w)
{
    static const struct {
        const char *test;
        int step;
        unsigned start;
    } forms[] = {{"lt.s32", 1, 0},           {"lt.s32", 3, 0x7fffffc0}, {"le.s32", 1, 0x80000000},
                 {"lt.u32", 2, 0},           {"ne.s32", 4, 0x7ffffff0}, {"ne.s32", -1, 5},
                 {"gt.s32", -2, 0x7fffffff}, {"ge.u32", -1, 20},        {"ne.u32", 1, 0xfffffffa}};
    const unsigned label = w->labels++, form = below(w, COUNT_OF(forms)), shape = below(w, 8);
    const unsigned counter = w->temporaries, bound = counter + 1, next = counter + 2;
    w->temporaries += 3;
    say(w, "and.b32 r%u, ", next);
    say_register(w, 0);
    say(w, ", %u;\nadd.s32 r%u, r%u, 1;\nmov.b32 r%u, %u;\n", w->depth ? 7 : 15, next, next,
        counter, forms[form].start);
    if (below(w, 3))
        say(w, "mad.lo.s32 r%u, r%u, %d, r%u;\n", bound, next, forms[form].step, counter);
    else
        say(w, "mov.b32 r%u, %u;\n", bound,
            forms[form].start + (1 + below(w, 6)) * (unsigned)forms[form].step);
    if (shape == 0)
        branch_sometimes(w, 'M', label); /* a second way in */
    say(w, "L%u:\nmad.lo.s32 r0, r0, 3, r%u;\n", label, counter);
    write_body(w);
    if (shape == 1)
        branch_sometimes(w, 'X', label);
    say(w, "M%u:\n", label);
    const struct scope outer = w->scope;
    write_body(w);
    w->scope = outer;
    if (shape == 2)
        say(w, "setp.%s p%u, r%u, r%u;\n", forms[form].test, next, counter, bound);
    say(w, "add.s32 r%u, r%u, %d;\n", counter, counter, forms[form].step);
    if (shape == 3 && forms[form].test[0] == 'n')
        say(w, "sub.s32 r%u, 0, r%u;\nadd.s32 r%u, r%u, r%u;\nsetp.ne.s32 p%u, r%u, 0;\n", next,
            bound, next, next, counter, next, next);
    else if (shape != 2)
        say(w, "setp.%s p%u, r%u, r%u;\n", forms[form].test, next, counter, bound);
    say(w, shape == 4 ? "@!p%u bra X%u;\nbra L%u;\nX%u:\n" : "@p%u bra L%u;\nX%u:\nY%u:\n", next,
        label, label, label);
}

static void write_statements(struct writer *w, unsigned count)
{
    for (; count && w->budget; count--, w->budget -= w->budget != 0) {
        const unsigned choice = below(w, 24);
        if (choice < 2 && w->depth < DEEPEST)
            write_if(w);
        else if (choice < 4 && w->depth < DEEPEST - 1)
            write_loop(w);
        else if (choice == 4 && !w->depth)
            say_pattern(w, below(w, 2)
                               ? "bar.sync 0; ld.shared.u32 $R, [all + $o]; bar.sync 0"
                               : "mov.b32 r$0, $r; shfl.sync.bfly.b32 $R, r$0, 5, 31, members");
        else if (choice < 8)
            say_pattern(w, "mad.lo.s32 r1, r1, 5, $r; mad.wide.s32 d1, $r, 7, d1");
        else
            say_pattern(w, ONE_OF(w, patterns));
    }
}

void write_random_kernel(FILE *out, uint64_t seed, unsigned length)
{
    struct writer w = {.out = out, .seed = seed, .budget = length, .temporaries = VARIABLES};
    const unsigned most = 8 * length + 64;
    say(&w,
        ".version 8.0\n.target sm_%u\n.address_size 64\n.visible .entry k(.param .u64 buffer) {\n"
        ".shared .align 16 .b8 all[%u];\n.reg .b32 r<%u>, tile, members;\n.reg .b64 d<%u>, own, "
        "walk;\n"
        ".reg .f32 f<%u>;\n.reg .pred p<%u>;\n"
        "ld.param.u64 d0, [buffer];\ncvta.to.global.u64 d1, d0;\nmov.u32 r0, %%tid.x;\n"
        "mad.wide.u32 own, r0, %u, d1;\nmov.u32 r1, all;\nmad.lo.s32 tile, r0, %u, r1;\n"
        "mov.b64 walk, own;\nsetp.lt.u32 p0, r0, 32;\nselp.b32 members, -1, %u, p0;\n",
        seed % 2 ? 80 : 90, RANDOM_THREADS * SHARED_BYTES, most, most, most, most,
        RANDOM_THREAD_BYTES, SHARED_BYTES, (1U << (RANDOM_THREADS - 32)) - 1);
    for (unsigned i = 0; i < SHARED_BYTES; i += 16)
        say(&w, "ld.global.v2.u64 {d0, d1}, [own + %u];\nst.shared.v2.u64 [tile + %u], {d0, d1};\n",
            i, i);
    for (unsigned i = 0; i < VARIABLES; i++)
        say(&w,
            "ld.global.u32 r%u, [own + %u];\nld.global.u64 d%u, [own + %u];\n"
            "cvt.rn.f32.s32 f%u, r%u;\nsetp.lt.s32 p%u, r%u, 0;\n",
            i, 4 * i, i, 8 * i + 32, i, i, i, i);
    write_statements(&w, length);
    branch_sometimes(&w, 'Z', 0);
    for (unsigned i = 0; i < SHARED_BYTES; i += 8)
        say(&w, "ld.shared.u64 d%u, [tile + %u];\nst.global.u64 [own + %u], d%u;\n", most - 1, i,
            384 + i, most - 1);
    for (unsigned i = 0; i < VARIABLES; i++)
        say(&w,
            "st.global.u32 [own + %u], r%u;\nst.global.f32 [own + %u], f%u;\n"
            "st.global.u64 [own + %u], d%u;\n@p%u st.global.u32 [own + %u], 1;\n",
            192 + 32 * i, i, 196 + 32 * i, i, 200 + 32 * i, i, i, 208 + 32 * i);
    say(&w, "Z0:\nret;\n}\n");
}

static void say_any_value(struct writer *w, bool is_result)
{
    static const char *const others[] = {
        "0", "1", "-7", "0x100000000", "%tid.x", "%clock64", "%ntid.x", "all", "_", "!p1", "frame"};
    if (!is_result && below(w, 3) == 0)
        say(w, "%s", ONE_OF(w, others));
    else
        say(w, "%c%u", "rrrddphq"[below(w, 8)], below(w, 12));
}

static void say_any_operand(struct writer *w, char role)
{
    static const uint8_t lengths[] = {1, 1, 1, 1, 1, 1, 1, 1, 0, 2, 2, 3, 4, 8, 200};
    const unsigned length = role == 'a' ? 1 : ONE_OF(w, lengths);
    say(w, role == 'a' ? " [" : length == 1 ? " " : " {");
    for (unsigned i = 0; i < length; i++) {
        say(w, i ? ", " : " ");
        say_any_value(w, role == 'd');
    }
    say(w, role == 'a' ? "]" : length == 1 ? " " : "}");
}

static void say_any_instruction(struct writer *w)
{
    static const char *const modifiers[] = {
#define MODIFIER(id, text) text,
#include "ptx/modifiers.def"
#undef MODIFIER
    };
    static const char *const others[] = {"global",   "shared",     "local",    "const",
                                         "param",    "wide",       "lo",       "shared::cluster",
                                         "m16n8k16", "m64n256k16", "m16n16k8", "m8n8k4"};
    char mnemonic[200];
    char *end = stpcpy(mnemonic, ptx_opcodes[PTX_ADD + below(w, PTX_BRA - PTX_ADD)].name);
    for (unsigned i = below(w, 3); i--;)
        end += sprintf(end, ".%s",
                       below(w, 2) ? ONE_OF(w, others) : modifiers[below(w, MOD_NOUNROLL)]);
    for (unsigned i = below(w, 4); i--;)
        end += sprintf(end, ".%s", ptx_types[1 + below(w, TYPE_COUNT - 1)].name);
    struct ptx_instruction in = {0};
    ptx_decode_mnemonic(&in, mnemonic); /* a modifier may have made it another opcode */
    const char *roles = ptx_opcodes[in.opcode].operands;
    say(w, "%s", mnemonic);
    for (const char *role = roles; *role && (*role != '?' || below(w, 2)); role++) {
        role += *role == '?';
        say(w, role > roles + (roles[0] == '?') ? "," : " ");
        say_any_operand(w, *role);
    }
    say(w, ";\n");
}

void write_senseless_kernel(FILE *out, uint64_t seed, unsigned length)
{
    struct writer w = {.out = out, .seed = seed};
    const unsigned labels = length / 8 + 1;
    say(&w,
        ".version 8.0\n.target sm_%u\n.address_size 64\n.visible .entry k(.param .u64 buffer) {\n"
        ".shared .b8 all[64];\n.local .b8 frame[8];\n.reg .b32 r<12>;\n.reg .b64 d<12>;\n"
        ".reg .pred p<12>;\n.reg .b16 h<12>;\n.reg .b128 q<12>;\n",
        seed % 2 ? 80 : 90);
    for (unsigned i = 0; i < 8 * labels; i++) {
        if (i % 8 == 0)
            say(&w, "L%u:\n", i / 8);
        const bool branches = below(&w, 12) == 0;
        if (below(&w, 8) < (branches ? 7 : 2))
            say(&w, "@p%u ", below(&w, 12));
        if (branches)
            say(&w, "bra L%u;\n", below(&w, labels));
        else
            say_any_instruction(&w);
    }
    say(&w, "}\n");
}
