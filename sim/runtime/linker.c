/*
 * A name that files share stands for its first definition. One that is a file's own, as a string's
 * is, gets a suffix if another file has it too. All else is copied as it stands.
 */
#include "runtime/linker.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/bits.h"
#include "base/bytes.h"
#include "base/hash.h"
#include "base/table.h"
#include "ptx/lexer.h"

/* In the order of the result, since a name must be declared before it is used. */
enum kind { HEADING, PROTOTYPE, VARIABLE, VARIABLE_WITH_ADDRESSES, FUNCTION, DEBUG_SECTION };

/* A statement that is outside all functions, or a whole function. */
struct item {
    size_t file;
    enum kind kind;
    struct token first, name;
    const char *body, *end;
    bool is_extern, is_shared; /* between files */
};

struct linker {
    ARRAY(struct item) items;
    struct table owners;  /* a name -> 1 + the index of the item that keeps it */
    struct table renamed; /* by name and file */
    struct table sources; /* a file and one of its source files' numbers -> the new number */
    struct bytes out;
};

static uint64_t key_of(const struct token *name)
{
    return hash_bytes(0, name->text, name->length);
}

static bool fills_a_line(const struct token *token)
{
    return token_is(token, ".version") || token_is(token, ".target") ||
           token_is(token, ".address_size") || token_is(token, ".file");
}

/* Reads up to the end of a line, a semicolon, or the brace that closes a body. */
static struct item read_item(struct token *token, size_t file)
{
    const bool is_line = fills_a_line(token);
    struct item item = {.file = file,
                        .kind = is_line || token_is(token, ".pragma") ? HEADING
                                : token_is(token, ".section")         ? DEBUG_SECTION
                                                                      : VARIABLE,
                        .first = *token,
                        .is_extern = token_is(token, ".extern"),
                        .is_shared = token_is(token, ".visible") || token_is(token, ".weak") ||
                                     token_is(token, ".common")};
    int depth = 0;
    for (bool is_over = false; !is_over;) {
        const bool is_variable = item.kind == VARIABLE || item.kind == VARIABLE_WITH_ADDRESSES;
        if (is_variable && (token_is(token, ".func") || token_is(token, ".entry")))
            item.kind = PROTOTYPE;
        else if (is_variable && token->kind == TOKEN_WORD && item.name.text)
            item.kind = VARIABLE_WITH_ADDRESSES;
        else if (item.kind == PROTOTYPE && token_is(token, "{"))
            item.kind = FUNCTION, item.body = token->text;
        if (token->kind == TOKEN_WORD && !depth && !item.name.text)
            item.name = *token;
        depth += (token_is(token, "{") || token_is(token, "(")) -
                 (token_is(token, "}") || token_is(token, ")"));
        is_over = !depth && (token_is(token, ";") || (!is_variable && token_is(token, "}")));
        item.end = token->text + token->length;
        *token = token_after(token);
        is_over |= token->kind == TOKEN_END || (is_line && token->line != item.first.line);
    }
    return item;
}

static bool defines_a_name(const struct item *item)
{
    return item->name.text && item->kind >= VARIABLE && item->kind <= FUNCTION;
}

static const struct item *owner_of(const struct linker *linker, const struct item *item)
{
    const uint64_t number = table_get(&linker->owners, key_of(&item->name));
    return number ? &linker->items.items[number - 1] : NULL;
}

static void note(struct linker *linker, struct table *table, uint64_t key, uint64_t value)
{
    uint64_t *place = table_put(table, key);
    if (place)
        *place = value;
    linker->out.failed |= !place;
}

/* An extern variable that no file defines, as dynamic shared memory is, is its file's own. */
static void claim_names(struct linker *linker, bool shared_ones)
{
    for (size_t i = 0; i < linker->items.count; i++) {
        struct item *item = &linker->items.items[i];
        if (!defines_a_name(item) || item->is_shared != shared_ones)
            continue;
        const struct item *owner = owner_of(linker, item);
        if (!owner)
            note(linker, &linker->owners, key_of(&item->name), i + 1);
        else if (item->is_extern && owner->is_shared)
            item->is_shared = true;
        else if (!item->is_shared && owner->file != item->file)
            note(linker, &linker->renamed, key_of(&item->name) + item->file, true);
    }
}

static void put_number(struct bytes *out, const char *before, size_t number)
{
    char text[48];
    put_bytes(out, text, (size_t)snprintf(text, sizeof text, "%s%zu", before, number));
}

/* Each file numbers its source files from 1. */
static size_t source_number(struct linker *linker, size_t file, uint64_t own)
{
    const uint64_t key = own << 32 | file;
    if (!table_get(&linker->sources, key))
        note(linker, &linker->sources, key, linker->sources.count + 1);
    return table_get(&linker->sources, key);
}

static void put_item(struct linker *linker, const struct item *item, const char *end)
{
    const char *copied = item->first.text;
    bool names_source = false;
    for (struct token token = item->first; token.text < end; token = token_after(&token)) {
        if (names_source && token.kind == TOKEN_INTEGER) {
            put_bytes(&linker->out, copied, (size_t)(token.text - copied));
            put_number(&linker->out, "", source_number(linker, item->file, token.bits));
            copied = token.text + token.length;
        } else if (token.kind == TOKEN_WORD &&
                   table_get(&linker->renamed, key_of(&token) + item->file)) {
            put_bytes(&linker->out, copied, (size_t)(token.text + token.length - copied));
            put_number(&linker->out, "$file", item->file);
            copied = token.text + token.length;
        }
        names_source =
            token_is(&token, ".loc") || token_is(&token, ".file") || token_is(&token, "inlined_at");
    }
    put_bytes(&linker->out, copied, (size_t)(end - copied));
}

static void put_all(struct linker *linker, enum kind kind)
{
    for (size_t i = 0; i < linker->items.count; i++) {
        const struct item *item = &linker->items.items[i];
        if (item->is_shared && defines_a_name(item) && owner_of(linker, item) != item)
            continue;
        if (item->kind == kind) {
            put_item(linker, item, item->end);
            put_bytes(&linker->out, "\n", 1);
        } else if (item->kind == FUNCTION && kind == PROTOTYPE) {
            put_item(linker, item, item->body);
            put_bytes(&linker->out, ";\n", 2);
        }
    }
}

char *link_ptx(char *const files[], size_t count)
{
    struct linker linker = {0};
    for (size_t file = 0; file < count; file++) {
        struct token token = token_after(&(struct token){.text = files[file], .line = 1});
        while (token.kind != TOKEN_END) {
            const struct item item = read_item(&token, file);
            linker.out.failed |= !array_push(&linker.items, item);
        }
    }
    claim_names(&linker, true);
    claim_names(&linker, false);
    for (enum kind kind = HEADING; kind <= FUNCTION; kind++)
        put_all(&linker, kind);
    put_bytes(&linker.out, "", 1);
    free(linker.items.items);
    table_free(&linker.owners);
    table_free(&linker.renamed);
    table_free(&linker.sources);
    if (!linker.out.failed)
        return (char *)linker.out.items;
    bytes_free(&linker.out);
    return NULL;
}
