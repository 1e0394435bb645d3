#include "ptx/lexer.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "base/number.h"

static bool in_name(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$';
}

static const char *skip_blanks(const char *at, uint32_t *line)
{
    for (;;) {
        const char *end = at + 1;
        if (at[0] == '/' && at[1] == '/')
            end = at + strcspn(at, "\n");
        else if (at[0] == '/' && at[1] == '*' && (end = strstr(at + 2, "*/")))
            end += 2;
        else if (!isspace((unsigned char)*at))
            return at;
        for (; at < end; at++)
            *line += *at == '\n';
    }
}

static const char *name_end(const char *at, bool with_dots)
{
    while (in_name(*at) || (with_dots && *at == '.') || (at[0] == ':' && at[1] == ':'))
        at += *at == ':' ? 2 : 1;
    return at;
}

static const char *read_number(const char *at, struct token *token)
{
    const int prefix = at[0] == '0' ? tolower((unsigned char)at[1]) : 0;
    const char after_digits = (char)tolower((unsigned char)at[strspn(at, "0123456789")]);
    char *end;
    errno = 0;
    token->kind = TOKEN_INTEGER;
    if ((prefix == 'f' || prefix == 'd') && isxdigit((unsigned char)at[2])) {
        token->bits = strtoull(at + 2, &end, 16);
        token->kind = end - at != (prefix == 'f' ? 10 : 18) ? TOKEN_MARK
                      : prefix == 'f'                       ? TOKEN_FLOAT
                                                            : TOKEN_DOUBLE;
    } else if (after_digits == '.' || after_digits == 'e') {
        token->bits = bits_of_double(strtod(at, &end));
        token->kind = TOKEN_DOUBLE;
    } else {
        bool binary = prefix == 'b' && isdigit((unsigned char)at[2]);
        token->bits = binary ? strtoull(at + 2, &end, 2) : strtoull(at, &end, 0);
        token->kind = errno ? TOKEN_MARK : TOKEN_INTEGER;
        end += *end == 'U';
    }
    if (in_name(*end))
        token->kind = TOKEN_MARK;
    return name_end(end, false);
}

struct token token_after(const struct token *previous)
{
    struct token token = {.kind = TOKEN_MARK, .line = previous->line};
    const char *at = token.text = skip_blanks(previous->text + previous->length, &token.line);
    const char *end = at + 1;
    if (!*at) {
        token.kind = TOKEN_END;
        end = at;
    } else if (isdigit((unsigned char)*at)) {
        end = read_number(at, &token);
    } else if (in_name(*at) || ((*at == '%' || *at == '.') && in_name(at[1]))) {
        token.kind = *at == '.' ? TOKEN_DIRECTIVE : TOKEN_WORD;
        end = name_end(at + 1, *at != '.');
    } else if (*at == '"' && at[1 + strcspn(at + 1, "\"\n")] == '"') {
        token.kind = TOKEN_STRING;
        end = strchr(at + 1, '"') + 1;
    }
    token.length = (size_t)(end - at);
    return token;
}

bool token_is(const struct token *token, const char *text)
{
    return token->text[0] == text[0] && strncmp(token->text, text, token->length) == 0 &&
           !text[token->length];
}
