/* What the files of the PTX parser share. */
#ifndef GPUSIM_PTX_PARSER_H
#define GPUSIM_PTX_PARSER_H

#include "base/table.h"
#include "ptx/lexer.h"
#include "ptx/module.h"

/* What a name stands for. A register gets its number when it is first used. */
struct symbol {
    struct ptx_value value;
    uint64_t range; /* for `%r<100>`, the 100 */
    uint8_t bits, space;
    uint8_t elements; /* of a register; those of a vector have consecutive numbers */
    bool numbered;
    ARRAY(struct token) targets; /* of a .branchtargets label */
};

/* A label can be used before it is defined, so it is looked up at the end of its function. */
struct label_use {
    struct token name;
    uint32_t scope, instruction, value;
};

struct parser {
    struct ptx_module *module;
    struct error *err;
    struct token token, previous;
    uint64_t initialised_bytes; /* of all variables */

    /* Scope 0 is the module's. Each pair of braces opens another. */
    ARRAY(uint32_t) scope_parents;
    uint32_t scope;
    struct table names; /* hash of a scope and a name -> 1 + its place in `symbols` */
    ARRAY(struct symbol) symbols;

    /* Of the function being read. */
    struct ptx_function function;
    ARRAY(struct label_use) label_uses;
    struct ptx_value carry;
    uint32_t source_line;
    size_t last_label; /* its place in the code */

    /* Of the instruction being read. */
    struct ptx_value values[PTX_MAX_VALUES];
    unsigned value_count;

    uint8_t symbol_space; /* of the last variable that it named */
    uint8_t elements;     /* of the last symbol */

    /* Source positions. A function's lines count in one file: the one in which it starts. */
    ARRAY(const char *) files; /* their names, by number */
    struct table call_sites;   /* hash of a position -> 1 + the line that stands for it */
    uint64_t source_file;      /* 1 + that file's number */
};

/* tokens.c */
void parser_advance(struct parser *parser);
bool parser_accept(struct parser *parser, const char *text);
bool parser_expect(struct parser *parser, const char *text);
bool parser_integer(struct parser *parser, uint64_t most, uint64_t *value);
char *parser_keep(struct parser *parser, const struct token *token);

/* Both are false. The first adds the file and line; the second says what was found instead. */
#define parser_fail(parser, line, ...) \
    (error_set((parser)->err, ST_BAD_INPUT, __VA_ARGS__), parser_locate(parser, line), false)
#define parser_expected(parser, what) (parser_complain(parser, what), false)
void parser_locate(struct parser *parser, uint32_t line);
void parser_complain(struct parser *parser, const char *expected);

/* For "%.*s". */
#define TOKEN_TEXT(token) (int)min_u64((token).length, 80), (token).text

/* names.c. A symbol lasts until the next one is declared. */
bool scope_open(struct parser *parser);
void scope_close(struct parser *parser);
struct symbol *symbol_declare(struct parser *parser, const struct token *name, bool is_range);
struct symbol *symbol_find(struct parser *parser, uint32_t scope, const struct token *name);
bool symbol_use(struct parser *parser, struct symbol *symbol, struct ptx_value *value);
bool register_create(struct parser *parser, unsigned bits, struct ptx_value *value);

/* expression.c */
bool parse_expression(struct parser *parser, uint64_t *bits);

/* operands.c */
bool parse_instruction(struct parser *parser);
bool parse_value(struct parser *parser, enum ptx_type type, struct ptx_value *value);

/* declarations.c */
bool starts_declaration(const struct token *token);
bool parse_declaration(struct parser *parser, bool is_extern);
bool parse_parameters(struct parser *parser, bool are_results);

#endif
