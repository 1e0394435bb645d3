/* Takes a mnemonic apart. There is no table of spellings: any opcode may have any modifiers. */
#include "ptx/instruction.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

const struct ptx_opcode_info ptx_opcodes[PTX_OPCODE_COUNT] = {
#define OPCODE(id, name, operands, traits) {name, operands, traits},
#include "ptx/opcodes.def"
#undef OPCODE
};

const struct ptx_type_info ptx_types[TYPE_COUNT] = {
#define INTEGER(id, name, bits, parts, is_signed) \
    [TYPE_##id] = {name, bits, parts, is_signed, false, NUMBER_INT64}
#define FLOAT(id, name, bits, parts, format) \
    [TYPE_##id] = {name, bits, parts, false, true, NUMBER_##format}
    INTEGER(NONE, "", 64, 1, false),
    INTEGER(PRED, "pred", 1, 1, false),
    INTEGER(B1, "b1", 1, 1, false),
    INTEGER(B8, "b8", 8, 1, false),
    INTEGER(B16, "b16", 16, 1, false),
    INTEGER(B32, "b32", 32, 1, false),
    INTEGER(B64, "b64", 64, 1, false),
    INTEGER(B128, "b128", 128, 1, false),
    INTEGER(U2, "u2", 2, 1, false),
    INTEGER(U4, "u4", 4, 1, false),
    INTEGER(U8, "u8", 8, 1, false),
    INTEGER(U16, "u16", 16, 1, false),
    INTEGER(U32, "u32", 32, 1, false),
    INTEGER(U64, "u64", 64, 1, false),
    INTEGER(U16X2, "u16x2", 32, 2, false),
    INTEGER(S2, "s2", 2, 1, true),
    INTEGER(S4, "s4", 4, 1, true),
    INTEGER(S8, "s8", 8, 1, true),
    INTEGER(S16, "s16", 16, 1, true),
    INTEGER(S32, "s32", 32, 1, true),
    INTEGER(S64, "s64", 64, 1, true),
    INTEGER(S16X2, "s16x2", 32, 2, true),
    FLOAT(E4M3, "e4m3", 8, 1, FP8),
    FLOAT(E5M2, "e5m2", 8, 1, FP8_E5M2),
    FLOAT(F16, "f16", 16, 1, FP16),
    FLOAT(BF16, "bf16", 16, 1, BF16),
    FLOAT(TF32, "tf32", 32, 1, TF32),
    FLOAT(F32, "f32", 32, 1, FP32),
    FLOAT(F64, "f64", 64, 1, FP64),
    FLOAT(E4M3X2, "e4m3x2", 16, 2, FP8),
    FLOAT(E5M2X2, "e5m2x2", 16, 2, FP8_E5M2),
    FLOAT(F16X2, "f16x2", 32, 2, FP16),
    FLOAT(BF16X2, "bf16x2", 32, 2, BF16),
};

static const char *const modifier_names[MOD_COUNT] = {
#define MODIFIER(id, text) text,
#include "ptx/modifiers.def"
#undef MODIFIER
};

enum ptx_modifier ptx_choice(const struct ptx_instruction *in, enum ptx_modifier first,
                             enum ptx_modifier last)
{
    for (enum ptx_modifier modifier = first; modifier <= last; modifier++)
        if (ptx_has(in, modifier))
            return modifier;
    return MOD_COUNT;
}

bool ptx_is_ordered(const struct ptx_instruction *in)
{
    return ptx_has(in, MOD_VOLATILE) || ptx_choice(in, MOD_RELAXED, MOD_MMIO) != MOD_COUNT;
}

static bool spells(const char *name, const char *text, size_t length)
{
    return name[0] == text[0] && strncmp(name, text, length) == 0 && !name[length];
}

enum ptx_type ptx_type_named(const char *name, size_t length)
{
    for (enum ptx_type type = TYPE_PRED; type < TYPE_COUNT; type++)
        if (spells(ptx_types[type].name, name, length))
            return type;
    return TYPE_NONE;
}

static bool starts_with_parts(const char *mnemonic, const char *name)
{
    size_t length = strlen(name);
    return mnemonic[0] == name[0] && strncmp(mnemonic, name, length) == 0 &&
           (!mnemonic[length] || mnemonic[length] == '.');
}

/* Rewrites the start of a mnemonic that is another way to spell an opcode. */
static void respell(const char *mnemonic, char *out, size_t size)
{
    static const char *const synonyms[][2] = {
        {"barrier.cta", "bar"},
        {"barrier", "bar"},
        {"bar.cta", "bar"},
        {"membar", "fence.sc"},
        {"ldu", "ld.nc"},
        {"prefetchu", "prefetch"},
        {"vabsdiff2", "sad.v2"},
        {"vabsdiff4", "sad.v4"},
        {"brkpt", "trap"},
        {"pmevent.mask", "nop"},
        {"pmevent", "nop"},
        {"discard", "nop"},
        {"applypriority", "nop"},
        {"griddepcontrol.wait", "nop"},
        {"griddepcontrol.launch_dependents", "nop"},
    };
    size_t i = 0;
    while (i < COUNT_OF(synonyms) && !starts_with_parts(mnemonic, synonyms[i][0]))
        i++;
    bool found = i < COUNT_OF(synonyms);
    snprintf(out, size, "%s%s", found ? synonyms[i][1] : "",
             mnemonic + (found ? strlen(synonyms[i][0]) : 0));
}

/* As "m16n8k16", or "m8n8". */
static bool take_shape(struct ptx_instruction *in, const char *part, const char *end)
{
    uint16_t *sides[] = {&in->m, &in->n, &in->k};
    for (unsigned i = 0; i < COUNT_OF(sides) && part < end; i++) {
        if (part[0] != "mnk"[i] || !isdigit((unsigned char)part[1]))
            return false;
        char *next;
        *sides[i] = (uint16_t)min_u64(strtoul(part + 1, &next, 10), UINT16_MAX);
        part = next;
    }
    return part == end;
}

/* How many of each kind of part that may repeat have been seen. */
struct seen {
    unsigned types, spaces, layouts;
};

static bool take_part(struct ptx_instruction *in, struct seen *seen, const char *part,
                      size_t length)
{
    static const struct {
        const char *name;
        enum ptx_space space;
    } spaces[] = {{"global", IN_GLOBAL},      {"shared", IN_SHARED},
                  {"shared::cta", IN_SHARED}, {"shared::cluster", IN_CLUSTER},
                  {"local", IN_LOCAL},        {"const", IN_CONST},
                  {"param", IN_PARAM},        {"param::entry", IN_PARAM},
                  {"param::func", IN_FRAME}};
    enum ptx_type type = ptx_type_named(part, length);
    if (type != TYPE_NONE && seen->types < PTX_MAX_TYPES) {
        in->types[seen->types++] = (uint8_t)type;
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(spaces) && seen->spaces < COUNT_OF(in->spaces); i++) {
        if (spells(spaces[i].name, part, length)) {
            in->spaces[seen->spaces++] = (uint8_t)spaces[i].space;
            return true;
        }
    }
    for (enum ptx_modifier modifier = 0; modifier < MOD_COUNT; modifier++) {
        if (spells(modifier_names[modifier], part, length)) {
            ptx_add_modifier(in, modifier);
            return true;
        }
    }
    if ((spells("row", part, length) || spells("col", part, length)) && seen->layouts < 2) {
        in->column_major[seen->layouts++] = part[0] == 'c';
        return true;
    }
    return text_starts_with(part, "L1") || text_starts_with(part, "L2") ||
           (in->opcode == PTX_FENCE && memchr(part, ':', length)) ||
           (length && take_shape(in, part, part + length));
}

bool ptx_decode_mnemonic(struct ptx_instruction *in, const char *mnemonic)
{
    char text[256];
    respell(mnemonic, text, sizeof text);
    size_t matched = 0;
    for (unsigned opcode = PTX_LABEL + 1; opcode < PTX_OPCODE_COUNT; opcode++) {
        const char *name = ptx_opcodes[opcode].name;
        if (name[0] == text[0] && starts_with_parts(text, name) && strlen(name) > matched) {
            matched = strlen(name);
            in->opcode = (uint8_t)opcode;
        }
    }
    struct seen seen = {0};
    for (const char *at = text + matched; matched && *at;) {
        size_t length = strcspn(++at, ".");
        if (!take_part(in, &seen, at, length))
            return false;
        at += length;
    }
    return matched != 0;
}
