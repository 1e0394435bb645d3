/* Registers, variables and parameters. */
#include <inttypes.h>
#include <stdlib.h>

#include "ptx/parser.h"

enum {
    IN_REGISTER = IN_FRAME + 1,
    MAX_ALIGN = 1 << 16,
    MAX_NESTING = 8,
    MAX_INITIALISED = 1 << 28
};

#define MAX_VARIABLE_BYTES (UINT64_C(1) << 36)

static const struct {
    const char *directive;
    uint8_t space;
} spaces[] = {{".reg", IN_REGISTER}, {".global", IN_GLOBAL}, {".shared", IN_SHARED},
              {".local", IN_LOCAL},  {".const", IN_CONST},   {".param", IN_PARAM}};

static uint8_t space_named(const struct token *token)
{
    for (size_t i = 0; i < COUNT_OF(spaces); i++)
        if (token_is(token, spaces[i].directive))
            return spaces[i].space;
    return IN_GENERIC;
}

bool starts_declaration(const struct token *token)
{
    return space_named(token) != IN_GENERIC;
}

/* What the directives before a name say about it. */
struct declaration {
    struct token name;
    uint64_t align, element_bytes, bytes, range;
    uint8_t space, type, lanes;
    bool is_array, is_range;
};

static bool parse_directives(struct parser *parser, struct declaration *out)
{
    uint64_t lanes = 1, align = 0, pointee_align;
    bool is_pointer = false;
    *out = (struct declaration){.space = space_named(&parser->token)};
    for (parser_advance(parser); parser->token.kind == TOKEN_DIRECTIVE;) {
        const struct token directive = parser->token;
        enum ptx_type type = ptx_type_named(directive.text + 1, directive.length - 1);
        parser_advance(parser);
        if (type != TYPE_NONE) {
            out->type = (uint8_t)type;
        } else if (token_is(&directive, ".align")) {
            if (!parser_integer(parser, MAX_ALIGN, is_pointer ? &pointee_align : &align))
                return false;
        } else if (token_is(&directive, ".v2") || token_is(&directive, ".v4")) {
            lanes = (uint64_t)(directive.text[2] - '0');
        } else if (token_is(&directive, ".attribute")) {
            while (parser->token.kind != TOKEN_END && !parser_accept(parser, ")"))
                parser_advance(parser);
        } else if (token_is(&directive, ".texref") || token_is(&directive, ".samplerref") ||
                   token_is(&directive, ".surfref")) {
            out->type = TYPE_B64; /* an instruction that uses it is unsupported */
        } else if (token_is(&directive, ".ptr") || (is_pointer && starts_declaration(&directive))) {
            is_pointer = true;
        } else {
            return parser_fail(parser, directive.line, "%.*s is not a type or an attribute",
                               TOKEN_TEXT(directive));
        }
    }
    if (out->type == TYPE_NONE)
        return parser_expected(parser, "a type");
    if (align & (align - 1))
        return parser_fail(parser, parser->token.line, "an alignment must be a power of two");
    out->lanes = (uint8_t)lanes;
    out->element_bytes = divide_up(ptx_types[out->type].bits, 8) * lanes;
    out->align = max_u64(align, out->element_bytes);
    return true;
}

/* The name, and then its range or its dimensions. An array of unstated size has 0 bytes. */
static bool parse_name(struct parser *parser, struct declaration *out)
{
    if (parser->token.kind != TOKEN_WORD)
        return parser_expected(parser, "a name");
    out->name = parser->token;
    out->bytes = out->element_bytes;
    out->is_array = false;
    parser_advance(parser);
    out->is_range = out->space == IN_REGISTER && parser_accept(parser, "<");
    if (out->is_range)
        return parser_integer(parser, UINT32_MAX, &out->range) && parser_expect(parser, ">");
    while (out->space != IN_REGISTER && parser_accept(parser, "[")) {
        uint64_t count = 0;
        if (!token_is(&parser->token, "]") &&
            !parser_integer(parser, MAX_VARIABLE_BYTES / max_u64(out->bytes, 1), &count))
            return false;
        out->bytes *= count;
        out->is_array = true;
        if (!parser_expect(parser, "]"))
            return false;
    }
    return true;
}

/* A number, or an address such as `x+4` or `generic(x)+4`. */
static bool parse_constant(struct parser *parser, enum ptx_type type, struct ptx_value *value)
{
    const bool wrapped = parser_accept(parser, "generic");
    if ((wrapped && !parser_expect(parser, "(")) || !parse_value(parser, type, value) ||
        (wrapped && !parser_expect(parser, ")")))
        return false;
    uint64_t offset = 0;
    if (wrapped && parser_accept(parser, "+") && !parser_integer(parser, UINT64_MAX, &offset))
        return false;
    value->constant += offset;
    return value->kind == VALUE_CONSTANT || value->kind == VALUE_VARIABLE ||
           value->kind == VALUE_FUNCTION ||
           parser_fail(parser, parser->previous.line, "an initial value must be constant");
}

/* A pointer in a packed structure comes a byte at a time, as `0xFF00(generic(x))`. */
static bool parse_element(struct parser *parser, enum ptx_type type, struct ptx_value *value)
{
    const struct token mask = parser->token, next = token_after(&mask);
    if (mask.kind != TOKEN_INTEGER || !token_is(&next, "("))
        return parse_constant(parser, type, value);
    const unsigned byte = mask.bits ? lowest_bit(mask.bits) / 8 : 0;
    if (mask.bits != UINT64_C(0xff) << 8 * byte || ptx_types[type].bits != 8)
        return parser_fail(parser, mask.line,
                           "a mask must pick one whole byte, for an array of bytes");
    parser_advance(parser);
    parser_advance(parser);
    if (!parse_constant(parser, type, value))
        return false;
    value->byte = (uint8_t)byte;
    return parser_expect(parser, ")");
}

static bool parse_initialiser(struct parser *parser, struct ptx_variable *variable)
{
    unsigned depth = 0;
    bool has_rows = false;
    do {
        while (depth < MAX_NESTING && parser_accept(parser, "{"))
            depth++;
        has_rows |= depth > 1;
        struct ptx_value value;
        if (!parse_element(parser, variable->type, &value))
            return false;
        if (!array_push(&variable->initial, value))
            return fail_memory(parser->err);
        while (depth && parser_accept(parser, "}"))
            depth--;
    } while (depth && parser_accept(parser, ","));

    uint64_t needed = variable->initial.count * divide_up(ptx_types[variable->type].bits, 8);
    variable->bytes = variable->bytes ? variable->bytes : needed;
    if (has_rows && !depth && needed < variable->bytes)
        return parser_fail(parser, parser->previous.line,
                           "%s has values in rows, so it needs all of them", variable->name);
    parser->initialised_bytes += variable->bytes;
    if (parser->initialised_bytes > MAX_INITIALISED)
        return parser_fail(parser, parser->previous.line,
                           "variables with initial values can have at most %d MiB in all",
                           MAX_INITIALISED >> 20);
    return (!depth || parser_expected(parser, "',' or '}'")) &&
           (needed <= variable->bytes ||
            parser_fail(parser, parser->previous.line, "%s has too many values", variable->name));
}

static bool declare_variable(struct parser *parser, const struct declaration *declared,
                             bool is_extern, struct symbol *symbol)
{
    struct ptx_module *module = parser->module;
    symbol->value =
        (struct ptx_value){.kind = VALUE_VARIABLE, .number = (uint32_t)module->variables.count};
    struct ptx_variable variable = {.name = parser_keep(parser, &declared->name),
                                    .bytes = declared->bytes,
                                    .align = (uint32_t)declared->align,
                                    .space = declared->space,
                                    .type = declared->type,
                                    .is_extern = is_extern};
    if (!variable.name || !array_push(&module->variables, variable))
        return fail_memory(parser->err);
    return declared->space == IN_SHARED || !parser_accept(parser, "=") ||
           parse_initialiser(parser, &module->variables.items[module->variables.count - 1]);
}

/* Takes the next aligned place in the frame, or among the kernel's parameters. */
static bool allocate(struct parser *parser, const struct declaration *declared, uint32_t *used,
                     uint64_t most, struct symbol *symbol)
{
    uint64_t offset = round_up(*used, declared->align);
    if (offset + declared->bytes > most)
        return parser_fail(parser, declared->name.line,
                           "%.*s does not fit: the limit is %" PRIu64 " bytes in all",
                           TOKEN_TEXT(declared->name), most);
    *used = (uint32_t)(offset + declared->bytes);
    symbol->value =
        (struct ptx_value){.kind = symbol->space == IN_PARAM ? VALUE_CONSTANT : VALUE_FRAME,
                           .number = (uint32_t)declared->bytes,
                           .constant = offset};
    return true;
}

static bool declare(struct parser *parser, const struct declaration *declared, bool is_extern,
                    bool is_kernel_parameter)
{
    struct ptx_function *function = &parser->function;
    struct symbol *symbol = symbol_declare(parser, &declared->name, declared->is_range);
    if (!symbol)
        return false;
    symbol->space = declared->space;
    if (declared->space == IN_GLOBAL || declared->space == IN_CONST || declared->space == IN_SHARED)
        return declare_variable(parser, declared, is_extern, symbol);
    if (!parser->scope)
        return parser_fail(parser, declared->name.line, "%.*s must be declared in a function",
                           TOKEN_TEXT(declared->name));
    if (declared->space == IN_REGISTER) {
        const bool is_wide = declared->type == TYPE_B128;
        *symbol = (struct symbol){.value.kind = VALUE_REGISTER,
                                  .range = declared->range,
                                  .bits = is_wide ? 64 : ptx_types[declared->type].bits,
                                  .elements = is_wide ? 2 : declared->lanes};
        return true;
    }
    if (is_kernel_parameter)
        return allocate(parser, declared, &function->param_bytes, PTX_MAX_PARAM_BYTES, symbol);
    symbol->space = declared->space == IN_PARAM ? IN_FRAME : IN_LOCAL;
    function->frame_align = (uint32_t)max_u64(function->frame_align, declared->align);
    return allocate(parser, declared, &function->frame_bytes, PTX_MAX_FRAME_BYTES, symbol);
}

bool parse_declaration(struct parser *parser, bool is_extern)
{
    struct declaration declared;
    if (!parse_directives(parser, &declared))
        return false;
    do {
        if (!parse_name(parser, &declared) || !declare(parser, &declared, is_extern, false))
            return false;
    } while (parser_accept(parser, ","));
    return parser_expect(parser, ";");
}

bool parse_parameters(struct parser *parser, bool are_results)
{
    struct ptx_function *function = &parser->function;
    if (!parser_accept(parser, "(") || parser_accept(parser, ")"))
        return true;
    do {
        struct declaration declared;
        if (!token_is(&parser->token, ".param") &&
            (function->is_kernel || !token_is(&parser->token, ".reg")))
            return parser_expected(parser, "'.param'");
        if (!parse_directives(parser, &declared) || !parse_name(parser, &declared) ||
            !declare(parser, &declared, false, function->is_kernel))
            return false;
        struct ptx_parameter parameter = {.name = parser_keep(parser, &declared.name),
                                          .bytes = (uint32_t)declared.bytes,
                                          .type = declared.type,
                                          .is_array = declared.is_array,
                                          .is_result = are_results};
        struct symbol *symbol = &parser->symbols.items[parser->symbols.count - 1];
        if (symbol->elements > 1)
            return parser_fail(parser, declared.name.line,
                               "a parameter of over 64 bits, or a vector, must be a .param");
        if (!parameter.name || !symbol_use(parser, symbol, &parameter.place))
            return false;
        if (!array_push(&function->parameters, parameter))
            return fail_memory(parser->err);
    } while (parser_accept(parser, ","));
    return parser_expect(parser, ")");
}
