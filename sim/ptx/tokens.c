/* The parser's steps through its tokens, and its complaints about them. */
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "ptx/parser.h"

void parser_advance(struct parser *parser)
{
    parser->previous = parser->token;
    parser->token = token_after(&parser->previous);
}

bool parser_accept(struct parser *parser, const char *text)
{
    if (!token_is(&parser->token, text))
        return false;
    parser_advance(parser);
    return true;
}

void parser_locate(struct parser *parser, uint32_t line)
{
    error_locate(parser->err, "%s:%u", parser->module->name, line);
    text_clean(parser->err->text, false);
}

void parser_complain(struct parser *parser, const char *expected)
{
    /* What is missing from the end of a statement belongs to that statement's line. */
    bool at_end = parser->token.kind == TOKEN_END;
    uint32_t line = at_end || strchr(expected, ';') ? parser->previous.line : parser->token.line;
    if (at_end)
        (void)parser_fail(parser, line, "expected %s, but the file ends", expected);
    else
        (void)parser_fail(parser, line, "expected %s, found '%.*s'", expected,
                          TOKEN_TEXT(parser->token));
}

bool parser_expect(struct parser *parser, const char *text)
{
    if (parser_accept(parser, text))
        return true;
    char quoted[32];
    snprintf(quoted, sizeof quoted, "'%s'", text);
    return parser_expected(parser, quoted);
}

bool parser_integer(struct parser *parser, uint64_t most, uint64_t *value)
{
    if (parser->token.kind != TOKEN_INTEGER)
        return parser_expected(parser, "a whole number");
    *value = parser->token.bits;
    parser_advance(parser);
    return *value <= most || parser_fail(parser, parser->previous.line,
                                         "%" PRIu64 " is over the limit of %" PRIu64, *value, most);
}

char *parser_keep(struct parser *parser, const struct token *token)
{
    char *text = arena_text(&parser->module->arena, token->text, token->length);
    if (!text)
        (void)fail_memory(parser->err);
    return text;
}
