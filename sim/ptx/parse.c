/* A module: its directives, its functions and their bodies. */
#include <ctype.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "ptx/parser.h"

enum { MAX_INSTRUCTIONS = 1 << 19 };

/* Far from any buffer, so that a call through a wrong pointer is caught. */
#define FIRST_FUNCTION_ADDRESS UINT64_C(0x100000000)

/* Some directives have no semicolon. */
static void skip_line(struct parser *parser)
{
    while (parser->token.kind != TOKEN_END && parser->token.line == parser->previous.line)
        parser_advance(parser);
}

static bool skip_statement(struct parser *parser)
{
    while (parser->token.kind != TOKEN_END && !token_is(&parser->token, ";"))
        parser_advance(parser);
    return parser_expect(parser, ";");
}

static bool parse_position(struct parser *parser, uint64_t *file, uint64_t *line, uint64_t *key)
{
    uint64_t column;
    if (!parser_integer(parser, UINT16_MAX, file) || !parser_integer(parser, UINT32_MAX, line) ||
        !parser_integer(parser, UINT32_MAX, &column))
        return false;
    *key = hash_u64(*file << 32 | *line) + column;
    return true;
}

/* Code that was inlined from a header counts as the line of the user's own that called it. */
static bool parse_loc(struct parser *parser)
{
    uint64_t file, line, key, caller_file = 0, caller_line = 0, caller_key = 0;
    if (!parse_position(parser, &file, &line, &key))
        return false;
    while (parser->token.kind != TOKEN_END && parser->token.line == parser->previous.line &&
           !token_is(&parser->token, "inlined_at"))
        parser_advance(parser);
    if (parser_accept(parser, "inlined_at") &&
        !parse_position(parser, &caller_file, &caller_line, &caller_key))
        return false;
    if (!parser->source_file)
        parser->source_file = 1 + (caller_key ? caller_file : file);

    uint64_t known = table_get(&parser->call_sites, caller_key);
    if (file + 1 != parser->source_file)
        line = caller_key && caller_file + 1 == parser->source_file ? caller_line
               : known                                              ? known - 1
                                                                    : 0;
    parser->source_line = line ? (uint32_t)line : parser->source_line;
    uint64_t *site = table_put(&parser->call_sites, key);
    if (!site)
        return fail_memory(parser->err);
    *site = parser->source_line + UINT64_C(1);
    return true;
}

static bool parse_file(struct parser *parser)
{
    uint64_t number;
    if (!parser_integer(parser, UINT16_MAX, &number))
        return false;
    if (parser->token.kind != TOKEN_STRING)
        return parser_expected(parser, "a file's name in quotes");
    struct token name = {.text = parser->token.text + 1, .length = parser->token.length - 2};
    char *path = parser_keep(parser, &name);
    if (!path)
        return false;
    text_clean(path, false);
    parser_advance(parser);
    skip_line(parser);
    while (parser->files.count <= number)
        if (!array_push(&parser->files, NULL))
            return fail_memory(parser->err);
    parser->files.items[number] = path_tail(path);
    return true;
}

static bool add_marker(struct parser *parser, enum ptx_opcode opcode, const struct ptx_value *label)
{
    struct ptx_instruction in = {.opcode = (uint8_t)opcode,
                                 .mnemonic = ptx_opcodes[opcode].name,
                                 .line = parser->previous.line,
                                 .source_line = parser->source_line,
                                 .operand_count = label != NULL,
                                 .starts = {0, 1}};
    in.values = arena_copy(&parser->module->arena, label, label ? sizeof *label : 0);
    return (in.values && array_push(&parser->function.code, in)) || fail_memory(parser->err);
}

static bool parse_label(struct parser *parser)
{
    struct symbol *symbol = symbol_declare(parser, &parser->token, false);
    if (!symbol)
        return false;
    parser_advance(parser);
    parser_advance(parser);
    if (parser_accept(parser, ".callprototype") || parser_accept(parser, ".calltargets"))
        return skip_statement(parser);
    if (!parser_accept(parser, ".branchtargets")) {
        symbol->value =
            (struct ptx_value){.kind = VALUE_LABEL, .number = parser->function.label_count++};
        parser->last_label = parser->function.code.count;
        return add_marker(parser, PTX_LABEL, &symbol->value);
    }
    do {
        if (!array_push(&symbol->targets, parser->token))
            return fail_memory(parser->err);
        parser_advance(parser);
    } while (parser_accept(parser, ","));
    return parser_expect(parser, ";");
}

static bool parse_pragma(struct parser *parser)
{
    /* The hint stands first in its loop, so it goes on the label before it. */
    struct ptx_function *function = &parser->function;
    if (function->label_count && token_is(&parser->token, "\"nounroll\""))
        ptx_add_modifier(&function->code.items[parser->last_label], MOD_NOUNROLL);
    return skip_statement(parser);
}

static bool parse_statement(struct parser *parser)
{
    if (parser->function.code.count >= MAX_INSTRUCTIONS)
        return parser_fail(parser, parser->token.line,
                           "a function can have at most %d instructions", MAX_INSTRUCTIONS);
    if (parser->token.kind == TOKEN_WORD) {
        struct token next = token_after(&parser->token);
        return token_is(&next, ":") ? parse_label(parser) : parse_instruction(parser);
    }
    if (parser_accept(parser, "{"))
        return scope_open(parser);
    if (parser_accept(parser, "}")) {
        scope_close(parser);
        return true;
    }
    if (parser_accept(parser, ".loc"))
        return parse_loc(parser);
    if (parser_accept(parser, ".file"))
        return parse_file(parser);
    if (parser_accept(parser, ".pragma"))
        return parse_pragma(parser);
    bool is_extern = parser_accept(parser, ".extern");
    if (starts_declaration(&parser->token))
        return parse_declaration(parser, is_extern);
    if (parser->token.kind == TOKEN_END)
        return parser_expected(parser, "'}'");
    return parser_accept(parser, ";") || parse_instruction(parser);
}

static bool resolve_labels(struct parser *parser)
{
    for (size_t i = 0; i < parser->label_uses.count; i++) {
        const struct label_use *use = &parser->label_uses.items[i];
        const struct symbol *symbol = symbol_find(parser, use->scope, &use->name);
        if (!symbol || symbol->value.kind != VALUE_LABEL)
            return parser_fail(parser, use->name.line, "there is no label %.*s",
                               TOKEN_TEXT(use->name));
        parser->function.code.items[use->instruction].values[use->value] = symbol->value;
    }
    parser->label_uses.count = 0;
    return true;
}

static bool parse_body(struct parser *parser)
{
    while (parser->scope)
        if (!parse_statement(parser))
            return false;
    const struct ptx_function *function = &parser->function;
    const size_t count = function->code.count;
    const struct ptx_instruction *code = function->code.items;
    bool ends = count && ptx_is(&code[count - 1], JUMPS) && !code[count - 1].guard.kind;
    return resolve_labels(parser) && (ends || add_marker(parser, PTX_RET, NULL));
}

/* The directives between a function's parameters and its body. */
static bool parse_tuning(struct parser *parser)
{
    struct ptx_function *function = &parser->function;
    uint32_t ignored[3];
    const struct {
        const char *name;
        uint32_t *values;
        unsigned count;
    } directives[] = {{".reqntid", function->reqntid, 3},
                      {".maxntid", function->maxntid, 3},
                      {".reqnctapercluster", function->reqnctapercluster, 3},
                      {".maxnreg", &function->maxnreg, 1},
                      {".minnctapersm", &function->minnctapersm, 1},
                      {".maxnctapersm", ignored, 1},
                      {".maxclusterrank", ignored, 1},
                      {".explicitcluster", ignored, 0},
                      {".noreturn", ignored, 0}};
    for (size_t i = 0; i < COUNT_OF(directives);) {
        if (parser_accept(parser, ".pragma") && !skip_statement(parser))
            return false;
        if (!parser_accept(parser, directives[i].name)) {
            i++;
            continue;
        }
        for (unsigned axis = 0; axis < directives[i].count; axis++) {
            uint64_t value = 1;
            if ((axis == 0 || parser_accept(parser, ",")) &&
                !parser_integer(parser, UINT16_MAX, &value))
                return false;
            directives[i].values[axis] = (uint32_t)value;
        }
        i = 0;
    }
    return true;
}

/* Finds the function's place in the module, which an earlier declaration may have made. */
static bool name_function(struct parser *parser, size_t *index)
{
    struct ptx_module *module = parser->module;
    const struct token name = parser->token;
    if (name.kind != TOKEN_WORD)
        return parser_expected(parser, "a function's name");
    parser_advance(parser);
    struct symbol *symbol = symbol_find(parser, 0, &name);
    if (!symbol || symbol->value.kind != VALUE_FUNCTION) {
        const uint32_t scope = parser->scope;
        parser->scope = 0;
        symbol = symbol_declare(parser, &name, false);
        parser->scope = scope;
        if (!symbol)
            return false;
        symbol->value =
            (struct ptx_value){.kind = VALUE_FUNCTION, .number = (uint32_t)module->functions.count};
        if (!array_push(&module->functions, (struct ptx_function){0}))
            return fail_memory(parser->err);
    }
    *index = symbol->value.number;
    parser->function.line = name.line;
    parser->function.address = FIRST_FUNCTION_ADDRESS + 16 * *index;
    parser->function.name = parser_keep(parser, &name);
    return parser->function.name != NULL;
}

static bool parse_function(struct parser *parser, bool is_kernel)
{
    struct ptx_function *function = &parser->function;
    *function = (struct ptx_function){.is_kernel = is_kernel};
    parser->carry = (struct ptx_value){0};
    parser->source_line = 0;
    parser->source_file = 0;
    size_t index;
    if (!scope_open(parser) || (!is_kernel && !parse_parameters(parser, true)) ||
        !name_function(parser, &index) || !parse_parameters(parser, false) || !parse_tuning(parser))
        return false;
    if (parser_accept(parser, ";"))
        scope_close(parser);
    else if (!parser_expect(parser, "{") || !parse_body(parser))
        return false;
    function->file_number = (uint32_t)parser->source_file;

    struct ptx_function *kept = &parser->module->functions.items[index];
    if (kept->code.count && function->code.count)
        return parser_fail(parser, function->line, "%.80s is defined twice", function->name);
    if (!kept->code.count) {
        struct ptx_function declared = *kept;
        *kept = *function;
        *function = declared;
    }
    ptx_function_free(function);
    return true;
}

static bool skip_section(struct parser *parser)
{
    while (parser->token.kind != TOKEN_END && !token_is(&parser->token, "}"))
        parser_advance(parser);
    return parser_expect(parser, "}");
}

static bool parse_target(struct parser *parser)
{
    const char *name = parser->token.text;
    if (parser->token.kind != TOKEN_WORD || !text_starts_with(name, "sm_"))
        return parser_expected(parser, "a target such as sm_80");
    parser->module->target = (unsigned)min_u64(strtoul(name + 3, NULL, 10), 999);
    do
        parser_advance(parser);
    while (parser_accept(parser, ","));
    return true;
}

static bool parse_directive(struct parser *parser)
{
    uint64_t bits;
    if (parser_accept(parser, ".version")) {
        parser_advance(parser);
        return true;
    }
    if (parser_accept(parser, ".target"))
        return parse_target(parser);
    if (parser_accept(parser, ".address_size"))
        return parser_integer(parser, 64, &bits) &&
               (bits == 64 ||
                parser_fail(parser, parser->previous.line, "only 64-bit addresses are supported"));
    if (parser_accept(parser, ".file"))
        return parse_file(parser);
    if (parser_accept(parser, ".section"))
        return skip_section(parser);
    if (parser_accept(parser, ".pragma") || parser_accept(parser, ".alias"))
        return skip_statement(parser);

    const bool is_extern = parser_accept(parser, ".extern");
    if (!parser_accept(parser, ".visible") && !parser_accept(parser, ".weak"))
        parser_accept(parser, ".common");
    if (parser_accept(parser, ".entry") || parser_accept(parser, ".func"))
        return parse_function(parser, token_is(&parser->previous, ".entry"));
    if (starts_declaration(&parser->token))
        return parse_declaration(parser, is_extern);
    return parser_expected(parser, "a directive such as .version, .entry or .global");
}

/* Files are listed after the code that refers to them. */
static void name_source_files(const struct parser *parser)
{
    for (size_t i = 0; i < parser->module->functions.count; i++) {
        struct ptx_function *function = &parser->module->functions.items[i];
        if (function->file_number && function->file_number <= parser->files.count)
            function->source_file = parser->files.items[function->file_number - 1];
    }
}

static void parser_free(struct parser *parser)
{
    ptx_function_free(&parser->function);
    for (size_t i = 0; i < parser->symbols.count; i++)
        free(parser->symbols.items[i].targets.items);
    free(parser->symbols.items);
    free(parser->scope_parents.items);
    free(parser->label_uses.items);
    free(parser->files.items);
    table_free(&parser->names);
    table_free(&parser->call_sites);
}

struct ptx_module *ptx_parse(const char *name, const char *text, struct error *err)
{
    struct ptx_module *module = calloc(1, sizeof *module);
    struct parser parser = {.module = module, .err = err, .token = {.text = text, .line = 1}};
    if (module)
        module->name = arena_text(&module->arena, name, strlen(name));
    bool ok = (module && module->name && array_push(&parser.scope_parents, 0)) || fail_memory(err);
    parser_advance(&parser);
    while (ok && parser.token.kind != TOKEN_END)
        ok = parse_directive(&parser);
    if (ok)
        name_source_files(&parser);
    parser_free(&parser);
    if (ok)
        return module;
    ptx_module_free(module);
    return NULL;
}
