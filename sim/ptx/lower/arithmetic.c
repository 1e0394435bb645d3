/* Selects the ops of instructions that work on registers alone, mostly from recipes.def. */
#include <ctype.h>

#include "base/hash.h"
#include "ptx/lower/lowering.h"

/* Narrower integers are held in 32 bits. */
enum type_class {
    PRED = 1,
    U32 = 2,
    S32 = 4,
    I64 = 8,
    HALF = 16,
    F32 = 32,
    F64 = 64,
    I32 = U32 | S32,
    ANY = 127,
};

/* A modifier, or one of these. */
enum condition {
    ALWAYS = MOD_COUNT,
    BY_CONSTANT,
    BY_POWER_OF_TWO,
    KEEPS_HIGH_HALF,
    FAST_BY_CONSTANT,
    FAST_FLUSHING,
    PACKED,
};
#define IF(modifier) MOD_##modifier

static const struct recipe {
    uint8_t opcode, types, condition;
    const char *ops;
} recipes[] = {
#define RECIPE(opcode, types, condition, ops) {PTX_##opcode, types, condition, ops},
#include "ptx/lower/recipes.def"
#undef RECIPE
};

/* By the start of an op's name; the first that fits wins, and the rest are OP_INT. */
static const struct {
    const char *prefix;
    uint8_t kind, flops;
} pipes[] = {
    {"FFMA", OP_FP32, 2},    {"FADD.SIGN", OP_FP32, 0},    {"FADD", OP_FP32, 1},
    {"FMUL", OP_FP32, 1},    {"HFMA2", OP_FP16, 4},        {"HADD2.", OP_FP16, 0},
    {"HADD2", OP_FP16, 2},   {"HMUL2", OP_FP16, 2},        {"H", OP_FP16, 0},
    {"DFMA", OP_FP64, 2},    {"DADD.SIGN", OP_FP64, 0},    {"DSETP", OP_FP64, 0},
    {"D", OP_FP64, 1},       {"IMAD", OP_INT_MULTIPLY, 0}, {"IDP", OP_INT_MULTIPLY, 0},
    {"MUFU", OP_SFU, 0},     {"POPC", OP_SFU, 0},          {"FLO", OP_SFU, 0},
    {"BREV", OP_SFU, 0},     {"F2FP", OP_INT, 0},          {"I2FP", OP_INT, 0},
    {"F2", OP_SFU, 0},       {"I2F", OP_SFU, 0},           {"FRND", OP_SFU, 0},
    {"SHFL", OP_SHUFFLE, 0}, {"MATCH", OP_SHUFFLE, 0},     {"REDUX", OP_SHUFFLE, 0},
    {"MOVM", OP_SHUFFLE, 0}, {"NOP", OP_NOP, 0},           {"BS", OP_NOP, 0},
    {"BPT", OP_NOP, 0},      {"WARP", OP_NOP, 0},          {"CCTL", OP_NOP, 0},
    {"SYNCS", OP_NOP, 0},
};

static enum type_class class_of(enum ptx_type type)
{
    const struct ptx_type_info *info = &ptx_types[type];
    if (type == TYPE_PRED)
        return PRED;
    if (info->is_float)
        return info->bits == 64 ? F64 : info->bits == 32 && info->parts == 1 ? F32 : HALF;
    return info->bits >= 64 ? I64 : info->is_signed ? S32 : U32;
}

/* Opcodes that cost the same share their rows. */
static enum ptx_opcode family_of(const struct ptx_instruction *in)
{
    switch (in->opcode) {
    case PTX_SUB:
        return PTX_ADD;
    case PTX_SUBC:
        return PTX_ADDC;
    case PTX_FMA:
        return PTX_MAD;
    case PTX_MAX:
        return PTX_MIN;
    case PTX_OR:
    case PTX_XOR:
    case PTX_NOT:
        return PTX_AND;
    case PTX_ABS:
        return ptx_types[in->types[0]].is_float ? PTX_NEG : PTX_ABS;
    default:
        return in->opcode;
    }
}

static bool meets(const struct ptx_instruction *in, unsigned condition)
{
    const struct ptx_value b = ptx_value(in, 2, 0);
    const bool is_constant = b.kind == VALUE_CONSTANT;
    switch (condition) {
    case ALWAYS:
        return true;
    case BY_CONSTANT:
        return is_constant && b.constant <= UINT32_MAX;
    case BY_POWER_OF_TWO:
        return is_constant && !(b.constant & (b.constant - 1));
    case KEEPS_HIGH_HALF:
        return is_constant && b.constant >> 32 == (in->opcode == PTX_AND ? UINT32_MAX : 0);
    case FAST_BY_CONSTANT:
        return is_constant && (ptx_has(in, MOD_APPROX) || ptx_has(in, MOD_FULL));
    case FAST_FLUSHING:
        return ptx_has(in, MOD_APPROX) && ptx_has(in, MOD_FTZ);
    case PACKED:
        return ptx_types[in->types[0]].parts > 1;
    default:
        return ptx_has(in, condition);
    }
}

/* What each letter of a recipe stands for. */
struct bindings {
    struct run of['z' - 'A' + 1];
    uint64_t identity['z' - 'A' + 1]; /* a hash of the value */
    bool shares_steps;
};

static struct run *bound(struct bindings *bindings, char letter)
{
    return &bindings->of[letter - 'A'];
}

static struct run take_operand(struct lowering *l, struct bindings *bindings, const char **text,
                               bool is_result)
{
    const char letter = *(*text)++;
    if (letter == '#')
        return value_run(l, (struct ptx_value){.kind = VALUE_CONSTANT});
    struct run *run = bound(bindings, letter);
    if (is_result && letter != 'd' && letter != 'e')
        *run = new_run(l, isupper(letter) ? 2 : 1,
                       letter == 'p' || letter == 'q' ? FILE_PREDICATE : FILE_GENERAL);
    return isdigit(**text) ? part_of(*run, (unsigned)(*(*text)++ - '0'), 1) : *run;
}

static void begin_named(struct lowering *l, const char *name, size_t length)
{
    struct op *op = begin_op(l, OP_INT, "");
    memcpy(op->name, name, length);
    for (size_t i = 0; i < COUNT_OF(pipes); i++) {
        const char *prefix = pipes[i].prefix;
        if (prefix[0] == name[0] && strncmp(name, prefix, strlen(prefix)) == 0) {
            op->kind = pipes[i].kind;
            op->flops = pipes[i].flops;
            break;
        }
    }
    newest_op(l)->is_pure = op->kind != OP_NOP;
    newest_op(l)->copy = strcmp(op->name, "MOV") == 0 ? COPY_PLAIN
                         : strstr(op->name, ".SIGN")  ? COPY_SIGN
                                                      : COPY_NOT;
}

/* A hash of what one step of a recipe computes. `text` runs from its name to `end`. */
static uint64_t identify(const struct lowering *l, const struct bindings *bindings,
                         const char *text, const char *end)
{
    uint64_t hash = l->guard;
    for (; *text != ' '; text++)
        hash = hash * HASH_STEP + (uint8_t)*text;
    for (text = strchr(text, '='); text < end; text++)
        hash = hash_u64(hash + (isalpha(*text) ? bindings->identity[*text - 'A'] : (uint8_t)*text));
    return hash;
}

/* Divisions by one number share its reciprocal, and a quotient shares its work with a remainder. */
static void share_step(struct lowering *l, struct bindings *bindings, char result,
                       uint64_t identity)
{
    const struct machine_op *op = newest_op(l);
    bindings->identity[result - 'A'] = identity;
    if (op->op.write_count != 1 || result == 'd' || !op->is_pure || !bindings->shares_steps)
        return;
    struct run *run = bound(bindings, result);
    uint64_t *known = must_have(l, table_put(&l->steps, identity));
    const uint32_t block = l->block_of[l->at], first = (uint32_t)*known;
    if (first && l->words.items[first].file == l->words.items[run->words[0]].file &&
        run->count == 1 && dominates(l, (uint32_t)(*known >> 32), block))
        run->words[0] = first; /* so nothing reads the new op's result */
    else
        *known = (uint64_t)block << 32 | run->words[0];
}

static void follow_recipe(struct lowering *l, struct bindings *bindings, const char *text)
{
    while (*text) {
        const size_t length = strcspn(text, " ");
        const char *results = text + length, *at = strchr(text, '=') + 1;
        begin_named(l, text, length);

        /* A spare register is a new one each time that it is written, so sources come first. */
        struct run sources[OP_MAX_READS];
        unsigned count = 0;
        while (*at == ' ') {
            at++;
            sources[count++] = take_operand(l, bindings, &at, false);
        }
        const char result = results[1];
        const uint64_t identity = bindings->shares_steps ? identify(l, bindings, text, at) : 0;
        while (*++results != '=')
            add_result(l, take_operand(l, bindings, &results, true));
        for (unsigned i = 0; i < count; i++)
            add_source(l, sources[i]);
        struct machine_op *op = newest_op(l);
        if (count && sources[count - 1].count &&
            l->words.items[*sources[count - 1].words].file == FILE_PREDICATE)
            op->op.flops = 0; /* it is for unusual values, and seldom does anything */
        if (!op->written || op->total != 2 * op->written + 1)
            op->copy = COPY_NOT;
        if (result != '=')
            share_step(l, bindings, result, identity);
        text = *at ? at + 2 : at;
    }
}

static const char *integer_conversion(const struct ptx_instruction *in)
{
    const struct ptx_type_info *to = &ptx_types[in->types[0]], *from = &ptx_types[in->types[1]];
    if (ptx_has(in, MOD_SAT) || ptx_has(in, MOD_PACK))
        return "I2I d0 = a0 b c";
    if (to->bits <= from->bits)
        return to->bits == 64 ? "MOV d0 = a0; MOV d1 = a1" : "MOV d0 = a0";
    if (to->bits < 64)
        return "PRMT d0 = a0 #";
    if (from->bits < 32)
        return "PRMT d0 = a0 #; SHF.R.S32.HI d1 = d0 #";
    return from->is_signed ? "SHF.R.S32.HI d1 = a0 #; MOV d0 = a0" : "MOV d0 = a0; MOV d1 = #";
}

static const char *conversion(const struct lowering *l, const struct ptx_instruction *in)
{
    const enum ptx_type to = in->types[0], from = in->types[1];
    if (!ptx_types[to].is_float)
        return ptx_types[from].is_float ? "F2I d = a" : integer_conversion(in);
    if (!ptx_types[from].is_float)
        return l->program->module->target >= 86 && to == TYPE_F32 && ptx_types[from].bits == 32
                   ? "I2FP d = a"
                   : "I2F d = a";
    if (ptx_choice(in, MOD_RNI, MOD_RPI) != MOD_COUNT)
        return "FRND d = a";
    if (to == TYPE_F64 || from == TYPE_F64)
        return "F2F d = a";
    if (to == TYPE_TF32)
        return "FSETP p = a #; IADD3 d = a # p";
    if (to != TYPE_F32)
        return "F2FP d = a b";
    return from == TYPE_F32   ? "FADD.SIGN d = a"
           : from == TYPE_F16 ? "HADD2.F32 d = a"
                              : "PRMT d = a #";
}

static const char *recipe_for(const struct lowering *l, const struct ptx_instruction *in)
{
    if (in->opcode == PTX_CVT)
        return conversion(l, in);
    if (in->opcode == PTX_CVTA)
        return in->spaces[0] == IN_GLOBAL || ptx_has(in, MOD_TO) ? "MOV d0 = a0; MOV d1 = a1"
                                                                 : "MOV d0 = a0; MOV d1 = #";
    const enum ptx_opcode family = family_of(in);
    const enum type_class type = class_of(in->types[0]);
    for (const struct recipe *row = recipes; row < recipes + COUNT_OF(recipes); row++)
        if (row->opcode == family && (row->types & type) && meets(in, row->condition))
            return row->ops;
    return "NOP =";
}

/* Whole words only move. Smaller pieces are permuted into place, two at a time. */
static void select_move(struct lowering *l, const struct ptx_instruction *in)
{
    const unsigned results = ptx_length(in, 0), sources = ptx_length(in, 1);
    const unsigned pieces = (unsigned)max_u64(max_u64(results, sources), 1);
    const unsigned bits = (unsigned)max_u64(ptx_types[in->types[0]].bits / pieces, 1);
    const struct run whole = value_run(l, ptx_value(in, results > 1, 0));
    for (unsigned i = 0; i < pieces; i++) {
        if (i && results > 1 && share_word(l, in->values[i - 1], in->values[i]))
            continue;
        const struct run piece = value_run(l, ptx_value(in, results <= 1, i));
        const struct run part = part_of(whole, i * bits / 32, (unsigned)divide_up(bits, 32));
        if (results > 1 && i * bits % 32 == 0) {
            emit_move(l, piece, part);
        } else if (results <= 1 && (bits >= 32 || pieces == 1)) {
            emit_move(l, part, piece);
            if (part.count == 1 && same_value(ptx_value(in, 1, i), constant_value(0)))
                newest_op(l)->clears = true;
        } else if (results > 1 || i * bits % 32) {
            const struct run below = results > 1            ? (struct run){0}
                                     : i * bits % 32 > bits ? part
                                                            : value_run(l, ptx_value(in, 1, i - 1));
            begin_op(l, OP_INT, "PRMT");
            add_result(l, results > 1 ? piece : part);
            add_source(l, below);
            add_source(l, results > 1 ? part : piece);
            if (results > 1 && bits == 16 && newest_op(l)->written == 1 && part.count)
                newest_op(l)->copy = COPY_HALF;
        }
    }
}

static uint64_t identity_of(const struct lowering *l, struct ptx_value value)
{
    const uint64_t name = hash_u64((uint64_t)value.number << 8 | value.kind);
    if (value.kind != VALUE_REGISTER || l->registers[value.number].is_stable)
        return name + value.constant;
    return name + ((uint64_t)l->block_of[l->at] << 32 | l->registers[value.number].last_write);
}

/* The parameter takes the op's one place for a constant, so the scale needs a register. */
static bool scales_into_parameter(const struct lowering *l, const struct ptx_instruction *in)
{
    const struct ptx_value base = ptx_value(in, 3, 0);
    if (!l->optimise || l->program->module->target >= 90 || in->opcode != PTX_MAD ||
        !ptx_has(in, MOD_WIDE) || ptx_value(in, 2, 0).kind != VALUE_CONSTANT ||
        base.kind != VALUE_REGISTER || !l->registers[base.number].is_stable)
        return false;
    const struct ptx_instruction *maker = instruction(l, l->registers[base.number].writer);
    return maker->opcode == PTX_LD && maker->spaces[0] == IN_PARAM;
}

void select_arithmetic(struct lowering *l, const struct ptx_instruction *in)
{
    struct folded folded = {0};
    if (l->optimise && fold(l, in, &folded))
        in = &folded.in;
    if (in->opcode == PTX_MOV || (in->opcode == PTX_NOT && in->types[0] == TYPE_PRED)) {
        select_move(l, in); /* any op can negate a predicate that it reads */
        return;
    }
    if (scales_into_parameter(l, in))
        folded.recipe = "MOV.IMM t = b; IMAD.WIDE d = a t c";
    struct bindings bindings = {.shares_steps = l->optimise &&
                                                (in->opcode == PTX_DIV || in->opcode == PTX_REM ||
                                                 scales_into_parameter(l, in))};
    const unsigned first = ptx_opcodes[in->opcode].operands[0] == 'd';
    for (unsigned i = 0; i < 2 && i < ptx_result_count(in); i++)
        *bound(&bindings, "de"[i]) = value_run(l, in->values[i]);
    for (unsigned i = 0; i < 4 && first + i < in->operand_count; i++) {
        const struct ptx_value value = ptx_value(in, first + i, 0);
        *bound(&bindings, "abcf"[i]) = value_run(l, value);
        bindings.identity["abcf"[i] - 'A'] = identity_of(l, value);
    }
    const size_t first_op = l->ops.count;
    follow_recipe(l, &bindings, folded.recipe ? folded.recipe : recipe_for(l, in));
    if (in->opcode == PTX_ELECT)
        newest_op(l)->is_lane_made = true;

    /* The pipe works on pairs, but half of a lone value's work is not the kernel's. */
    for (size_t i = first_op; i < l->ops.count; i++)
        if (l->ops.items[i].op.kind == OP_FP16 && ptx_types[in->types[0]].parts == 1)
            l->ops.items[i].op.flops /= 2;
}
