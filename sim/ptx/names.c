/* Scopes and the names in them. An inner name hides an outer one, labels included. */
#include <ctype.h>
#include <stdlib.h>

#include "base/hash.h"
#include "ptx/parser.h"

enum { MAX_SCOPE_DEPTH = 64, MAX_FUNCTION_REGISTERS = 1 << 18 };

static uint64_t key_of(uint32_t scope, const char *text, size_t length, bool is_range)
{
    uint64_t key = hash_u64((uint64_t)scope * 2 + is_range + 1);
    for (size_t i = 0; i < length; i++)
        key = (rotate_right(key, 29) + (unsigned char)text[i]) * HASH_STEP;
    return key;
}

bool scope_open(struct parser *parser)
{
    unsigned depth = 0;
    for (uint32_t scope = parser->scope; scope; scope = parser->scope_parents.items[scope])
        depth++;
    if (depth == MAX_SCOPE_DEPTH)
        return parser_fail(parser, parser->token.line, "braces are nested over %d deep", depth);
    if (!array_push(&parser->scope_parents, parser->scope))
        return fail_memory(parser->err);
    parser->scope = (uint32_t)parser->scope_parents.count - 1;
    return true;
}

void scope_close(struct parser *parser)
{
    parser->scope = parser->scope_parents.items[parser->scope];
}

static struct symbol *enter(struct parser *parser, uint64_t key, struct symbol symbol)
{
    uint64_t *place = array_reserve(&parser->symbols, 1) ? table_put(&parser->names, key) : NULL;
    if (!place) {
        (void)fail_memory(parser->err);
        return NULL;
    }
    parser->symbols.items[parser->symbols.count++] = symbol;
    *place = parser->symbols.count;
    return &parser->symbols.items[*place - 1];
}

struct symbol *symbol_declare(struct parser *parser, const struct token *name, bool is_range)
{
    uint64_t key = key_of(parser->scope, name->text, name->length, is_range);
    if (!table_get(&parser->names, key))
        return enter(parser, key, (struct symbol){0});
    (void)parser_fail(parser, name->line, "%.*s is declared twice", TOKEN_TEXT(*name));
    return NULL;
}

struct symbol *symbol_find(struct parser *parser, uint32_t scope, const struct token *name)
{
    size_t stem = name->length;
    while (stem && isdigit((unsigned char)name->text[stem - 1]))
        stem--;
    for (;; scope = parser->scope_parents.items[scope]) {
        const uint64_t key = key_of(scope, name->text, name->length, false);
        uint64_t found = table_get(&parser->names, key);
        if (found)
            return &parser->symbols.items[found - 1];
        /* A range may be huge, so its members become symbols only as they are used. */
        found = table_get(&parser->names, key_of(scope, name->text, stem, true));
        if (found && stem < name->length &&
            strtoull(name->text + stem, NULL, 10) < parser->symbols.items[found - 1].range)
            return enter(parser, key, parser->symbols.items[found - 1]);
        if (!scope)
            return NULL;
    }
}

bool register_create(struct parser *parser, unsigned bits, struct ptx_value *value)
{
    struct ptx_function *function = &parser->function;
    if (function->register_bits.count == MAX_FUNCTION_REGISTERS)
        return parser_fail(parser, parser->token.line, "a function can use at most %d registers",
                           MAX_FUNCTION_REGISTERS);
    *value = (struct ptx_value){.kind = VALUE_REGISTER,
                                .number = (uint32_t)function->register_bits.count};
    return array_push(&function->register_bits, (uint8_t)bits) || fail_memory(parser->err);
}

bool symbol_use(struct parser *parser, struct symbol *symbol, struct ptx_value *value)
{
    if (symbol->value.kind == VALUE_REGISTER && !symbol->numbered) {
        if (!register_create(parser, symbol->bits, &symbol->value))
            return false;
        for (unsigned i = 1; i < symbol->elements; i++)
            if (!register_create(parser, symbol->bits, value))
                return false;
        symbol->numbered = true;
    }
    *value = symbol->value;
    return true;
}
