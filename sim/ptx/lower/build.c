/* Puts ops together from virtual registers. */
#include "ptx/lower/lowering.h"

static unsigned words_for(unsigned bits)
{
    return (unsigned)divide_up(bits ? bits : 1, 32);
}

static uint32_t new_word(struct lowering *l, enum register_file file)
{
    PUSH(l, &l->words, ((struct word){.file = (uint8_t)file, .is_pinned = file == FILE_UNIFORM}));
    return (uint32_t)l->words.count - 1;
}

/* Halves that come as one word stay in it, even if they are carried round a loop separately. */
static void keep_halves_together(struct lowering *l, const struct ptx_instruction *in)
{
    for (unsigned i = 1;
         (in->opcode == PTX_MOV || in->opcode == PTX_LD) && i < ptx_result_count(in); i += 2) {
        const struct ptx_value low = in->values[i - 1], high = in->values[i];
        if (register_bits(l, low) == 16 && register_bits(l, high) == 16 &&
            l->registers[high.number].writes > 1)
            l->word_of[high.number] = l->word_of[low.number];
    }
}

bool share_word(const struct lowering *l, struct ptx_value a, struct ptx_value b)
{
    return a.kind == VALUE_REGISTER && b.kind == VALUE_REGISTER &&
           l->word_of[a.number] == l->word_of[b.number];
}

void number_words(struct lowering *l)
{
    l->ops.count = l->operand_words.count = l->words.count = 0;
    new_word(l, FILE_UNIFORM);
    l->word_of = TAKE(l, uint32_t, l->function->register_bits.count);
    for (size_t reg = 0; reg < l->function->register_bits.count; reg++) {
        const unsigned bits = l->function->register_bits.items[reg];
        l->word_of[reg] = (uint32_t)l->words.count;
        for (unsigned i = 0; i < words_for(bits); i++)
            new_word(l, bits == 1 ? FILE_PREDICATE : FILE_GENERAL);
    }
    for (uint32_t at = 0; l->optimise && at < l->function->code.count; at++)
        keep_halves_together(l, instruction(l, at));
    l->first_spare = (uint32_t)l->words.count;
    table_free(&l->steps);
    l->steps = (struct table){0};
}

static struct run constant_run(struct lowering *l, unsigned count)
{
    return (struct run){TAKE(l, uint32_t, count), count};
}

struct run new_run(struct lowering *l, unsigned count, enum register_file file)
{
    struct run run = constant_run(l, count);
    for (unsigned i = 0; i < count; i++)
        run.words[i] = new_word(l, file);
    return run;
}

/* Any part of a constant is a constant, so a part beyond the end is the last word. */
struct run part_of(struct run run, unsigned first, unsigned count)
{
    if (!run.count)
        return run;
    first = first < run.count ? first : run.count - 1;
    return (struct run){run.words + first, (unsigned)min_u64(count, run.count - first)};
}

/* The driver leaves the launch's shape in constant memory, with the parameters. */
static bool is_launch_constant(enum ptx_special special)
{
    return (special >= SPECIAL_NTID_X && special <= SPECIAL_NTID_Z) ||
           (special >= SPECIAL_NCTAID_X && special <= SPECIAL_NCTAID_Z) ||
           (special >= SPECIAL_NCLUSTERID_X && special <= SPECIAL_NCLUSTERID_Z) ||
           (special >= SPECIAL_CLUSTER_NCTAID_X && special <= SPECIAL_CLUSTER_NCTAID_Z) ||
           (special >= SPECIAL_CLUSTER_NCTARANK && special <= SPECIAL_ENVREG2);
}

struct run value_run(struct lowering *l, struct ptx_value value)
{
    static const bool is_uniform[SPECIAL_COUNT] = {
#define SPECIAL(id, name, uniform) uniform,
#include "ptx/specials.def"
#undef SPECIAL
    };
    if (value.kind == VALUE_SPECIAL && !is_launch_constant(value.number)) {
        const bool is_clock = value.number >= SPECIAL_CLOCK;
        const bool is_wide = value.number == SPECIAL_CLOCK64 || value.number == SPECIAL_GLOBALTIMER;
        struct run run = new_run(l, is_wide ? 2 : 1, FILE_GENERAL);
        begin_op(l, is_clock ? OP_INT : OP_CONSTANT, is_clock ? "CS2R" : "S2R");
        add_result(l, run);
        newest_op(l)->is_pure = !is_clock;
        newest_op(l)->is_lane_made = !is_uniform[value.number] || value.number == SPECIAL_WARPID;
        return run;
    }
    if (value.kind == VALUE_SPECIAL && l->program->module->target >= 90) {
        struct run run = new_run(l, 1, FILE_GENERAL);
        begin_op(l, OP_CONSTANT, "LDC");
        add_result(l, run);
        return run;
    }
    if (value.kind != VALUE_REGISTER)
        return constant_run(l, value.kind != VALUE_NONE);
    struct run run = constant_run(l, words_for(register_bits(l, value)));
    for (unsigned i = 0; i < run.count; i++)
        run.words[i] = l->word_of[value.number] + i;
    return run;
}

struct run vector_run(struct lowering *l, const struct ptx_instruction *in, unsigned operand,
                      unsigned each)
{
    const unsigned length = (unsigned)min_u64(ptx_length(in, operand), MAX_RUN / each);
    struct run run = constant_run(l, length * each);
    bool is_zero = true;
    for (unsigned i = 0; i < length; i++) {
        const struct ptx_value value = ptx_value(in, operand, i);
        is_zero = is_zero && value.kind == VALUE_CONSTANT && !value.constant;
    }
    if (is_zero)
        return part_of(run, 0, 1);
    for (unsigned i = 0; i < length; i++) {
        struct run value = value_run(l, ptx_value(in, operand, i));
        if (value.count < each || l->words.items[value.words[0]].file != FILE_GENERAL) {
            struct run copy = new_run(l, each, FILE_GENERAL);
            emit_move(l, copy, value);
            value = copy;
        }
        memcpy(run.words + (size_t)i * each, value.words, each * sizeof *run.words);
    }
    return run;
}

void extend_name(struct op *op, const char *suffix)
{
    const size_t used = strlen(op->name), length = min_u64(strlen(suffix), OP_NAME - 1 - used);
    memcpy(op->name + used, suffix, length);
    op->name[used + length] = '\0';
}

struct op *begin_op(struct lowering *l, enum op_kind kind, const char *name)
{
    const struct machine_op op = {.op.kind = (uint8_t)kind,
                                  .first_word = (uint32_t)l->operand_words.count,
                                  .total = 1,
                                  .is_pure = kind >= OP_FP32 && kind <= OP_CONSTANT};
    PUSH(l, &l->ops, op);
    PUSH(l, &l->operand_words, l->guard);
    extend_name(&newest_op(l)->op, name);
    return &newest_op(l)->op;
}

static void add_words(struct lowering *l, struct run run)
{
    const uint32_t guard = l->operand_words.items[--l->operand_words.count];
    for (unsigned i = 0; i < run.count; i++)
        PUSH(l, &l->operand_words, run.words[i]);
    PUSH(l, &l->operand_words, guard);
    newest_op(l)->total = (uint16_t)(newest_op(l)->total + run.count);
}

void add_result(struct lowering *l, struct run run)
{
    struct machine_op *op = newest_op(l);
    if (!run.count || !run.words[0] || op->op.write_count == OP_MAX_WRITES)
        return;
    op->op.writes[op->op.write_count++].count = (uint16_t)run.count;
    op->written = (uint16_t)(op->written + run.count);
    add_words(l, run);
}

void add_source(struct lowering *l, struct run run)
{
    struct op *op = &newest_op(l)->op;
    if (!run.count || op->read_count == OP_MAX_READS - 1) /* the guard takes the last */
        return;
    op->reads[op->read_count++].count = (uint16_t)run.count;
    add_words(l, run);
}

void emit_move(struct lowering *l, struct run to, struct run from)
{
    for (unsigned i = 0; from.count && i < to.count; i++) {
        uint32_t source = i < from.count ? from.words[i] : 0;
        begin_op(l, OP_INT, l->words.items[to.words[i]].file == FILE_PREDICATE ? "PLOP3" : "MOV");
        add_result(l, part_of(to, i, 1));
        add_source(l, (struct run){&source, 1});
        newest_op(l)->copy = COPY_PLAIN;
    }
}
