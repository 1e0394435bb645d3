/* One PTX instruction, decoded: an opcode, a set of modifiers, types and operands. */
#ifndef GPUSIM_PTX_INSTRUCTION_H
#define GPUSIM_PTX_INSTRUCTION_H

#include "base/bits.h"
#include "base/number.h"

enum ptx_trait {
    ACTS = 1,         /* it does more than give a result, so it may not be dropped */
    READS = 2,        /* its result depends on memory or on other warps */
    COLLECTIVE = 4,   /* the lanes of a warp take part together */
    JUMPS = 8,        /* it ends a basic block */
    ACCUMULATES = 16, /* it also reads its result */
    CARRIES = 32,     /* it reads the carry flag */
};

enum ptx_opcode {
#define OPCODE(id, name, operands, traits) PTX_##id,
#include "ptx/opcodes.def"
#undef OPCODE
    PTX_OPCODE_COUNT
};

extern const struct ptx_opcode_info {
    const char *name, *operands;
    unsigned traits;
} ptx_opcodes[PTX_OPCODE_COUNT];

enum ptx_modifier {
#define MODIFIER(id, text) MOD_##id,
#include "ptx/modifiers.def"
#undef MODIFIER
    MOD_COUNT
};

/* clang-format off */
enum ptx_type {
    TYPE_NONE, TYPE_PRED,
    TYPE_B1, TYPE_B8, TYPE_B16, TYPE_B32, TYPE_B64, TYPE_B128,
    TYPE_U2, TYPE_U4, TYPE_U8, TYPE_U16, TYPE_U32, TYPE_U64, TYPE_U16X2,
    TYPE_S2, TYPE_S4, TYPE_S8, TYPE_S16, TYPE_S32, TYPE_S64, TYPE_S16X2,
    TYPE_E4M3, TYPE_E5M2, TYPE_F16, TYPE_BF16, TYPE_TF32, TYPE_F32, TYPE_F64,
    TYPE_E4M3X2, TYPE_E5M2X2, TYPE_F16X2, TYPE_BF16X2,
    TYPE_COUNT
};
/* clang-format on */

extern const struct ptx_type_info {
    const char *name;
    uint8_t bits, parts; /* in all; the values that are packed in them */
    bool is_signed, is_float;
    enum number_type format; /* of each part of a float */
} ptx_types[TYPE_COUNT];

enum ptx_space {
    IN_GENERIC,
    IN_GLOBAL,
    IN_SHARED,
    IN_CLUSTER, /* .shared::cluster */
    IN_LOCAL,
    IN_CONST,
    IN_PARAM, /* the kernel's */
    IN_FRAME, /* a call's .param: kept with local memory here, but in registers on a GPU */
};

enum ptx_special {
#define SPECIAL(id, name, uniform) SPECIAL_##id,
#include "ptx/specials.def"
#undef SPECIAL
    SPECIAL_COUNT
};

enum ptx_value_kind {
    VALUE_NONE,     /* the sink, `_`, or absent */
    VALUE_REGISTER, /* `number`; in an address, plus `constant` */
    VALUE_CONSTANT, /* the bits of `constant` */
    VALUE_SPECIAL,  /* special register `number` */
    VALUE_FRAME,    /* the local address `constant` bytes into the frame, of `number` bytes */
    VALUE_LABEL,    /* `number` */
    VALUE_FUNCTION, /* the module's function `number`; after linking, a callee's routine */
    VALUE_VARIABLE, /* until linking, the address of variable `number`, plus `constant` */
};

struct ptx_value {
    uint8_t kind;
    bool negated; /* a predicate written with `!` */
    uint8_t byte; /* in a variable's initial value: the first byte of it that is taken */
    uint32_t number;
    uint64_t constant;
};

enum { PTX_MAX_OPERANDS = 12, PTX_MAX_TYPES = 4, PTX_MAX_VALUES = 1024 };

/* An operand is a list of values: a vector's elements, a pair joined by `|`, or just one. */
struct ptx_instruction {
    struct ptx_value *values;
    const char *mnemonic; /* as written; for PTX_UNSUPPORTED, what is not supported */
    uint64_t modifiers[(MOD_COUNT + 63) / 64];
    struct ptx_value guard;      /* VALUE_NONE, or a predicate register */
    uint32_t line;               /* in the PTX */
    uint32_t source_line;        /* in the function's source file; 0 if unknown */
    uint32_t foreign_line;       /* linking moves it here if that file is not the kernel's */
    uint32_t first_op, op_count; /* what lowering made of it */
    uint16_t starts[PTX_MAX_OPERANDS + 1]; /* of each operand in `values`, and then their end */
    uint16_t m, n, k;
    uint8_t opcode, operand_count;
    uint8_t types[PTX_MAX_TYPES]; /* in the order written, and then TYPE_NONE */
    uint8_t spaces[2];            /* likewise, and then IN_GENERIC */
    bool column_major[2];
};

static inline bool ptx_has(const struct ptx_instruction *in, enum ptx_modifier modifier)
{
    return in->modifiers[modifier / 64] >> modifier % 64 & 1;
}

static inline void ptx_add_modifier(struct ptx_instruction *in, enum ptx_modifier modifier)
{
    in->modifiers[modifier / 64] |= bit(modifier % 64);
}

/* The first of the modifiers from `first` to `last` that it has, or MOD_COUNT. */
enum ptx_modifier ptx_choice(const struct ptx_instruction *in, enum ptx_modifier first,
                             enum ptx_modifier last);

static inline bool ptx_is(const struct ptx_instruction *in, unsigned traits)
{
    return ptx_opcodes[in->opcode].traits & traits;
}

static inline unsigned ptx_value_count(const struct ptx_instruction *in)
{
    return in->starts[in->operand_count];
}

/* The number of values in an operand; 0 if it is absent. */
static inline unsigned ptx_length(const struct ptx_instruction *in, unsigned operand)
{
    return operand < in->operand_count ? (unsigned)(in->starts[operand + 1] - in->starts[operand])
                                       : 0;
}

/* VALUE_NONE if it is absent. */
static inline struct ptx_value ptx_value(const struct ptx_instruction *in, unsigned operand,
                                         unsigned element)
{
    return element < ptx_length(in, operand) ? in->values[in->starts[operand] + element]
                                             : (struct ptx_value){0};
}

/* The first this many values are written. */
static inline unsigned ptx_result_count(const struct ptx_instruction *in)
{
    return ptx_opcodes[in->opcode].operands[0] == 'd' ? ptx_length(in, 0) : 0;
}

/* The values from this one on are read, and so is the guard. */
static inline unsigned ptx_first_source(const struct ptx_instruction *in)
{
    return ptx_is(in, ACCUMULATES) ? 0 : ptx_result_count(in);
}

/* Whether a load or store is volatile or has an order, as those that talk to other threads do. */
bool ptx_is_ordered(const struct ptx_instruction *in);

/* Fills in the opcode, modifiers, types, spaces and shape. False if any part is unknown. */
bool ptx_decode_mnemonic(struct ptx_instruction *in, const char *mnemonic);

/* Without the dot. TYPE_NONE if there is no such type. */
enum ptx_type ptx_type_named(const char *name, size_t length);

#endif
