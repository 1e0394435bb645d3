/* Splits PTX into tokens. Lines mean nothing to its grammar; they are counted for messages. */
#ifndef GPUSIM_PTX_LEXER_H
#define GPUSIM_PTX_LEXER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum token_kind {
    TOKEN_END,
    TOKEN_WORD,      /* a name or a whole mnemonic, with its dots */
    TOKEN_DIRECTIVE, /* a dot and one name */
    TOKEN_INTEGER,
    TOKEN_FLOAT,  /* `bits` are a float's */
    TOKEN_DOUBLE, /* `bits` are a double's */
    TOKEN_STRING,
    TOKEN_MARK, /* one character of punctuation, or something malformed */
};

struct token {
    enum token_kind kind;
    uint32_t line;
    const char *text;
    size_t length;
    uint64_t bits;
};

/* The first token comes after `(struct token){.text = start, .line = 1}`. */
struct token token_after(const struct token *previous);

bool token_is(const struct token *token, const char *text);

#endif
