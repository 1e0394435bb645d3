/* An instruction: its guard, its mnemonic and its operands. */
#include <stdio.h>

#include "base/text.h"
#include "ptx/parser.h"

enum { MAX_MNEMONIC = 200 };

static const char *const special_names[SPECIAL_COUNT] = {
#define SPECIAL(id, name, uniform) name,
#include "ptx/specials.def"
#undef SPECIAL
};

/* A literal takes the type of the instruction that it is in. */
static uint64_t real_bits(const struct token *token, bool negative, enum ptx_type type)
{
    const struct ptx_type_info *info = &ptx_types[type];
    if (token->kind == TOKEN_FLOAT && type != TYPE_F64)
        return token->bits ^ (uint64_t)negative << 31;
    if (token->kind == TOKEN_DOUBLE && info->bits == 64)
        return token->bits ^ (uint64_t)negative << 63;
    double value =
        token->kind == TOKEN_FLOAT ? float_of_bits(token->bits) : double_of_bits(token->bits);
    return number_encode(info->is_float ? info->format : NUMBER_FP32, negative ? -value : value,
                         ROUND_NEAREST);
}

static bool parse_literal(struct parser *parser, enum ptx_type type, uint64_t *bits)
{
    const bool negative = token_is(&parser->token, "-");
    const struct token number = negative ? token_after(&parser->token) : parser->token;
    if (number.kind == TOKEN_FLOAT || number.kind == TOKEN_DOUBLE) {
        *bits = real_bits(&number, negative, type);
        parser->token = number;
        parser_advance(parser);
        return true;
    }
    if (!parse_expression(parser, bits))
        return false;
    if (type == TYPE_F32 || type == TYPE_F64)
        *bits = number_encode(ptx_types[type].format, (double)(int64_t)*bits, ROUND_NEAREST);
    return true;
}

/* As `%v.y`, or `%v.g`. False if the name is nothing of the kind. */
static bool find_element(struct parser *parser, const struct token *name, struct symbol **vector,
                         unsigned *element)
{
    static const char letters[] = "xyzwrgba";
    const char *letter = strchr(letters, name->text[name->length - 1]);
    if (!letter || name->length < 3 || name->text[name->length - 2] != '.')
        return false;
    const struct token stem = {.text = name->text, .length = name->length - 2};
    *vector = symbol_find(parser, parser->scope, &stem);
    *element = (unsigned)(letter - letters) % 4;
    return *vector && (*vector)->elements > 1 && *element < (*vector)->elements;
}

static bool look_up(struct parser *parser, const struct token *name, struct ptx_value *value)
{
    struct symbol *symbol = symbol_find(parser, parser->scope, name);
    if (symbol && symbol->value.kind != VALUE_LABEL && symbol->value.kind != VALUE_NONE) {
        parser->symbol_space = symbol->space ? symbol->space : parser->symbol_space;
        parser->elements = symbol->elements;
        return symbol_use(parser, symbol, value);
    }
    unsigned element;
    if (find_element(parser, name, &symbol, &element)) {
        const bool ok = symbol_use(parser, symbol, value);
        value->number += element;
        return ok;
    }
    for (enum ptx_special special = 0; special < SPECIAL_COUNT; special++) {
        if (token_is(name, special_names[special])) {
            *value = (struct ptx_value){.kind = VALUE_SPECIAL, .number = special};
            return true;
        }
    }
    /* The driver's other registers, and the performance counters, read as 0. */
    bool is_zero = text_starts_with(name->text, "%envreg") || text_starts_with(name->text, "%pm") ||
                   text_starts_with(name->text, "%reserved_smem");
    parser->module->uses_reserved_shared |= text_starts_with(name->text, "%reserved_smem");
    if (is_zero)
        *value = (struct ptx_value){.kind = VALUE_CONSTANT};
    else if (!token_is(name, "_"))
        return parser_fail(parser, name->line, "%.*s is not declared", TOKEN_TEXT(*name));
    return true;
}

bool parse_value(struct parser *parser, enum ptx_type type, struct ptx_value *value)
{
    *value = (struct ptx_value){0};
    const bool negated = parser_accept(parser, "!");
    if (parser->token.kind == TOKEN_WORD && !token_is(&parser->token, "WARP_SZ")) {
        parser_advance(parser);
        if (!look_up(parser, &parser->previous, value))
            return false;
    } else {
        value->kind = VALUE_CONSTANT;
        if (!parse_literal(parser, type, &value->constant))
            return false;
    }
    value->negated = negated;

    /* An offset, written "+4", "+-4" or "-4", or an array's index. */
    while (parser_accept(parser, "+") || token_is(&parser->token, "-")) {
        uint64_t offset;
        if (!parse_literal(parser, TYPE_S64, &offset))
            return false;
        value->constant += offset;
    }
    if (value->kind == VALUE_VARIABLE && parser_accept(parser, "[")) {
        uint64_t index;
        if (!parser_integer(parser, UINT32_MAX, &index) || !parser_expect(parser, "]"))
            return false;
        value->constant +=
            index * ptx_types[parser->module->variables.items[value->number].type].bits / 8;
    }
    return true;
}

static bool add_value(struct parser *parser, struct ptx_value value)
{
    if (parser->value_count == PTX_MAX_VALUES)
        return parser_fail(parser, parser->token.line, "an instruction can have at most %d values",
                           PTX_MAX_VALUES);
    parser->values[parser->value_count++] = value;
    return true;
}

static void end_operand(struct parser *parser, struct ptx_instruction *in)
{
    in->starts[++in->operand_count] = (uint16_t)parser->value_count;
}

/* A vector register stands for the list of its elements. */
static bool take_value(struct parser *parser, enum ptx_type type)
{
    struct ptx_value value;
    parser->elements = 1;
    bool ok = parse_value(parser, type, &value) && add_value(parser, value);
    for (unsigned i = 1; ok && i < parser->elements; i++) {
        value.number++;
        ok = add_value(parser, value);
    }
    return ok;
}

/* After the opening bracket. */
static bool take_list(struct parser *parser, enum ptx_type type, const char *close)
{
    if (parser_accept(parser, close))
        return true;
    do {
        if (!take_value(parser, type))
            return false;
    } while (parser_accept(parser, ","));
    return parser_expect(parser, close);
}

static bool take_label(struct parser *parser, const struct token *name)
{
    struct label_use use = {*name, parser->scope, (uint32_t)parser->function.code.count,
                            parser->value_count};
    return add_value(parser, (struct ptx_value){.kind = VALUE_LABEL}) &&
           (array_push(&parser->label_uses, use) || fail_memory(parser->err));
}

static bool take_labels(struct parser *parser, const struct ptx_instruction *in)
{
    if (parser->token.kind != TOKEN_WORD)
        return parser_expected(parser, "a label");
    parser_advance(parser);
    if (in->opcode != PTX_BRX)
        return take_label(parser, &parser->previous);
    const struct symbol *list = symbol_find(parser, parser->scope, &parser->previous);
    if (!list || !list->targets.count)
        return parser_fail(parser, in->line, "%.*s is not a list of branch targets",
                           TOKEN_TEXT(parser->previous));
    for (size_t i = 0; i < list->targets.count; i++)
        if (!take_label(parser, &list->targets.items[i]))
            return false;
    return true;
}

static bool take_address(struct parser *parser)
{
    if (!take_value(parser, TYPE_S64))
        return false;
    if (parser_accept(parser, ",") &&
        !(parser_expect(parser, "{") && take_list(parser, TYPE_S32, "}")))
        return false;
    return parser_expect(parser, "]");
}

/* The type of the literals in an operand: the sources' type, which is written last. */
static enum ptx_type literal_type(const struct ptx_instruction *in)
{
    unsigned last = 0;
    while (last + 1 < PTX_MAX_TYPES && in->types[last + 1])
        last++;
    bool counts =
        in->opcode == PTX_WGMMA || in->opcode == PTX_WMMA_LOAD ||
        ((in->opcode == PTX_WMMA_STORE || in->opcode == PTX_REDUX) && in->operand_count == 2) ||
        in->opcode == PTX_BULK_REDUCE || in->opcode == PTX_CREATEPOLICY;
    return counts ? TYPE_S32
                  : in->types[in->opcode == PTX_SLCT && in->operand_count < 3 ? 0 : last];
}

static bool take_operand(struct parser *parser, struct ptx_instruction *in, char role)
{
    const unsigned first = parser->value_count, number = in->operand_count + 1U;
    const enum ptx_type type = literal_type(in);
    if (role == 'l')
        return take_labels(parser, in);
    if (role != '*' && (role == 'a') != token_is(&parser->token, "["))
        return parser_fail(parser, parser->token.line,
                           "operand %u of %s must %sbe an address in []", number, in->mnemonic,
                           role == 'a' ? "" : "not ");
    if (parser_accept(parser, "["))
        return take_address(parser);
    if (!(parser_accept(parser, "{") ? take_list(parser, type, "}") : take_value(parser, type)) ||
        (parser_accept(parser, "|") && !take_value(parser, type)))
        return false;
    for (unsigned i = first; i < parser->value_count; i++) {
        const struct ptx_value *value = &parser->values[i];
        if (role == 'd' && value->kind != VALUE_REGISTER && value->kind != VALUE_NONE)
            return parser_fail(parser, in->line, "the result of %s must be a register",
                               in->mnemonic);
        if (value->kind == VALUE_REGISTER && value->constant)
            return parser_fail(parser, in->line, "only an address can add a number to a register");
    }
    return true;
}

/* The flag is a register like any other, so that nothing else need know about it. */
static bool take_carry(struct parser *parser)
{
    return (parser->carry.kind || register_create(parser, 1, &parser->carry)) &&
           add_value(parser, parser->carry);
}

static bool take_operands(struct parser *parser, struct ptx_instruction *in)
{
    const char *const roles = ptx_opcodes[in->opcode].operands, *role = roles;
    const size_t least = strcspn(roles, "?"), most = strlen(roles) - (roles[least] == '?');
    const bool has_policy = strstr(in->mnemonic, "cache_hint") != NULL;
    bool more = !token_is(&parser->token, ";");
    for (; more && in->operand_count < most + has_policy; more = parser_accept(parser, ",")) {
        role += *role == '?';
        if (!take_operand(parser, in, (char)(*role ? *role++ : 's')) ||
            (in->operand_count == 0 && ptx_has(in, MOD_CC) && !take_carry(parser)))
            return false;
        end_operand(parser, in);
    }
    if (!more && !token_is(&parser->token, ";"))
        return parser_expected(parser, "',' or ';'");
    if (has_policy && in->operand_count) /* only a hint, and it would be mistaken for an option */
        parser->value_count = in->starts[--in->operand_count];
    if (more || in->operand_count < least)
        return parser_fail(parser, in->line, "%s has too %s operands; it takes %s%zu", in->mnemonic,
                           more ? "many" : "few",
                           least == most ? ""
                           : more        ? "at most "
                                         : "at least ",
                           more ? most : least);
    if (ptx_is(in, CARRIES)) {
        if (!take_carry(parser))
            return false;
        end_operand(parser, in);
    }
    return true;
}

/* As "(results), function, (arguments), prototype", where only the function must be there. */
static bool take_call(struct parser *parser, struct ptx_instruction *in)
{
    if (parser_accept(parser, "(") &&
        !(take_list(parser, TYPE_NONE, ")") && parser_expect(parser, ",")))
        return false;
    end_operand(parser, in);
    if (!take_value(parser, TYPE_NONE))
        return false;
    end_operand(parser, in);
    bool more = parser_accept(parser, ",");
    if (more && parser_accept(parser, "(")) {
        if (!take_list(parser, TYPE_NONE, ")"))
            return false;
        more = parser_accept(parser, ",");
    }
    end_operand(parser, in);
    if (more)
        parser_advance(parser);
    return true;
}

/* Its operands are not looked at: an instruction that never runs may be anything. */
static void pass_over(struct parser *parser, struct ptx_instruction *in)
{
    *in = (struct ptx_instruction){.opcode = PTX_UNSUPPORTED,
                                   .mnemonic = in->mnemonic,
                                   .guard = in->guard,
                                   .line = in->line,
                                   .source_line = in->source_line};
    parser->value_count = 0;
    while (parser->token.kind != TOKEN_END && !token_is(&parser->token, ";"))
        parser_advance(parser);
}

/* Whether a vabsdiff's operands pick their own bytes or halves, as `%r1.b3210` does. */
static bool picks_parts(const struct parser *parser, const struct ptx_instruction *in)
{
    if (!text_starts_with(in->mnemonic, "vabsdiff"))
        return false;
    for (struct token token = parser->token; token.kind != TOKEN_END && !token_is(&token, ";");
         token = token_after(&token))
        if (memchr(token.text, '.', token.length))
            return true;
    return false;
}

static bool take_guard(struct parser *parser, struct ptx_instruction *in)
{
    if (!parser_accept(parser, "@"))
        return true;
    return parse_value(parser, TYPE_PRED, &in->guard) &&
           ((in->guard.kind == VALUE_REGISTER &&
             parser->function.register_bits.items[in->guard.number] == 1) ||
            parser_fail(parser, in->line, "a guard must be a predicate register"));
}

static bool take_mnemonic(struct parser *parser, struct ptx_instruction *in)
{
    if (parser->token.kind != TOKEN_WORD || parser->token.text[0] == '%')
        return parser_expected(parser, "an instruction");
    char text[MAX_MNEMONIC];
    size_t length = 0;
    do {
        if (length + parser->token.length >= sizeof text)
            return parser_fail(parser, in->line, "a mnemonic is too long");
        memcpy(text + length, parser->token.text, parser->token.length);
        length += parser->token.length;
        parser_advance(parser);
    } while (parser->token.kind == TOKEN_DIRECTIVE);
    in->mnemonic = parser_keep(parser, &(struct token){.text = text, .length = length});
    return in->mnemonic != NULL;
}

/* A variable's name says where it is, so an access through one is never generic. */
static void settle_space(const struct parser *parser, struct ptx_instruction *in)
{
    bool accesses = in->opcode >= PTX_LD && in->opcode <= PTX_RED;
    if (accesses && in->spaces[0] == IN_GENERIC)
        in->spaces[0] = parser->symbol_space;
    if (in->spaces[0] == IN_PARAM && (parser->symbol_space == IN_FRAME ||
                                      (!parser->function.is_kernel && in->opcode != PTX_CVTA)))
        in->spaces[0] = IN_FRAME;
}

/* A 128-bit register is a pair of 64-bit ones, so what only moves it moves that pair. */
static void split_wide(struct ptx_instruction *in)
{
    const bool moves = in->opcode == PTX_MOV && ptx_length(in, 0) == 2 && ptx_length(in, 1) == 2;
    if (in->types[0] == TYPE_B128 && (moves || in->opcode == PTX_LD || in->opcode == PTX_ST)) {
        in->types[0] = TYPE_B64;
        ptx_add_modifier(in, MOD_V2);
    }
}

bool parse_instruction(struct parser *parser)
{
    struct ptx_instruction in = {.line = parser->token.line, .source_line = parser->source_line};
    parser->value_count = 0;
    parser->symbol_space = IN_GENERIC;
    if (!take_guard(parser, &in) || !take_mnemonic(parser, &in))
        return false;
    if (!ptx_decode_mnemonic(&in, in.mnemonic) || picks_parts(parser, &in))
        pass_over(parser, &in);
    else if (!(in.opcode == PTX_CALL ? take_call(parser, &in) : take_operands(parser, &in)))
        return false;
    settle_space(parser, &in);
    split_wide(&in);
    in.values =
        arena_copy(&parser->module->arena, parser->values, parser->value_count * sizeof *in.values);
    return parser_expect(parser, ";") &&
           ((in.values && array_push(&parser->function.code, in)) || fail_memory(parser->err));
}
