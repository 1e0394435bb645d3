/* Constant expressions in integers, as inline assembly writes them: `(0xf0 & 0xcc) | 0xaa`. */
#include "ptx/parser.h"

enum { MAX_DEPTH = 64 };

struct constant {
    uint64_t bits;
    bool is_unsigned;
};

/* As in C. 0 if it is no operator. A shift's two characters are two tokens. */
static unsigned precedence(const struct token *token)
{
    static const char *const levels[] = {"|", "^", "&", "<>", "+-", "*/%"};
    const char *text = token->text;
    if (token->kind != TOKEN_MARK || (strchr("<>", text[0]) && text[1] != text[0]))
        return 0;
    for (unsigned level = 0; level < COUNT_OF(levels); level++)
        if (strchr(levels[level], text[0]))
            return level + 1;
    return 0;
}

static uint64_t apply(char symbol, uint64_t a, uint64_t b, bool is_unsigned)
{
    const uint64_t a_sign = is_unsigned ? 0 : -(a >> 63), b_sign = is_unsigned ? 0 : -(b >> 63);
    switch (symbol) {
    case '|':
        return a | b;
    case '^':
        return a ^ b;
    case '&':
        return a & b;
    case '<':
        return b < 64 ? a << b : 0;
    case '>':
        return (b < 64 ? (a ^ a_sign) >> b : 0) ^ a_sign;
    case '+':
        return a + b;
    case '-':
        return a - b;
    case '*':
        return a * b;
    case '%': /* always unsigned, in PTX */
        return a % max_u64(b, 1);
    default: {
        const uint64_t size = (a_sign ? -a : a) / max_u64(b_sign ? -b : b, 1);
        return a_sign == b_sign ? size : -size;
    }
    }
}

static bool parse_above(struct parser *parser, unsigned level, unsigned depth,
                        struct constant *value);

static bool parse_term(struct parser *parser, unsigned depth, struct constant *value)
{
    const struct token token = parser->token;
    if (depth > MAX_DEPTH)
        return parser_fail(parser, token.line, "an expression is nested over %d deep", MAX_DEPTH);
    if (parser_accept(parser, "("))
        return parse_above(parser, 0, depth + 1, value) && parser_expect(parser, ")");
    if (parser_accept(parser, "-") || parser_accept(parser, "~")) {
        if (!parse_term(parser, depth + 1, value))
            return false;
        value->bits = token.text[0] == '-' ? -value->bits : ~value->bits;
        value->is_unsigned |= token.text[0] == '~';
        return true;
    }
    if (token_is(&token, "WARP_SZ"))
        *value = (struct constant){32, false};
    else if (token.kind == TOKEN_INTEGER)
        *value = (struct constant){token.bits,
                                   token.bits > INT64_MAX || token.text[token.length - 1] == 'U'};
    else
        return parser_expected(parser, "a register, a number or a name");
    parser_advance(parser);
    return true;
}

/* Takes operators that bind more tightly than `level`. */
static bool parse_above(struct parser *parser, unsigned level, unsigned depth,
                        struct constant *value)
{
    if (!parse_term(parser, depth, value))
        return false;
    for (unsigned next; (next = precedence(&parser->token)) > level;) {
        const char symbol = parser->token.text[0];
        const bool shifts = symbol == '<' || symbol == '>';
        struct constant right;
        parser_advance(parser);
        if (shifts)
            parser_advance(parser);
        if (!parse_above(parser, next, depth + 1, &right))
            return false;
        if (!right.bits && (symbol == '/' || symbol == '%'))
            return parser_fail(parser, parser->previous.line, "a constant is divided by zero");
        value->is_unsigned |= right.is_unsigned && !shifts;
        value->bits = apply(symbol, value->bits, right.bits, value->is_unsigned);
    }
    return true;
}

bool parse_expression(struct parser *parser, uint64_t *bits)
{
    struct constant value = {0};
    const bool ok = parse_above(parser, 0, 0, &value);
    *bits = value.bits;
    return ok;
}
