#include "trace/accelsim/header.h"

#include <stdio.h>
#include <strings.h>

#include "base/text.h"
#include "trace/accelsim/fields.h"

enum { NEWEST_VERSION = 6 };

char *split_at_equals(char *line)
{
    char *equals = strchr(line, '=');
    if (!equals)
        return NULL;
    *equals = '\0';
    text_trim(line);
    return text_trim(equals + 1);
}

bool parse_triple(const char *text, uint32_t out[3], struct error *err)
{
    char spaced[80];
    snprintf(spaced, sizeof spaced, "%s", text);
    for (char *mark = spaced; (mark = strpbrk(mark, "(),"));)
        *mark = ' ';
    const char *at = skip_blanks(spaced);
    unsigned found = 0;
    for (uint64_t value; found < 3 && field_count(&at, UINT32_MAX, &value); found++)
        out[found] = (uint32_t)value;
    return (found == 3 && !*at) ||
           fail(err, "expected x,y,z as three numbers below 2^32, found '%.60s'", text);
}

static bool parse_u32(const char *text, uint32_t *out, struct error *err)
{
    uint64_t value;
    if (!field_count(&text, UINT32_MAX, &value))
        return fail_field(text, "a number below 2^32", err);
    *out = (uint32_t)value;
    return true;
}

static bool parse_version(char *text, uint64_t *version, struct error *err)
{
    text[strcspn(text, ".")] = '\0';
    const char *at = text;
    return field_count(&at, NEWEST_VERSION, version) ||
           fail_field(at, "a tracer version from 1.2 to 6", err);
}

bool header_read_line(struct header *header, char *line, struct error *err)
{
    char *value = split_at_equals(line);
    const char *key = line + 1, *at = value;
    struct launch *launch = &header->launch;
    if (!value)
        return true; /* like an unknown key, it may mean something to another tool */
    if (strcasecmp(key, "kernel name") == 0) {
        snprintf(header->name, sizeof header->name, "%s", value);
        text_clean(header->name, false);
    } else if (strcasecmp(key, "grid dim") == 0) {
        return parse_triple(value, launch->grid, err);
    } else if (strcasecmp(key, "block dim") == 0) {
        return parse_triple(value, launch->block, err);
    } else if (strcasecmp(key, "shmem") == 0) {
        return parse_u32(value, &launch->shared_bytes, err);
    } else if (strcasecmp(key, "nregs") == 0) {
        return parse_u32(value, &launch->registers, err);
    } else if (strcasecmp(key, "cuda stream id") == 0) {
        return field_signed(&at, &header->stream) || fail_field(at, "a stream number", err);
    } else if (strcasecmp(key, "shmem base_addr") == 0) {
        return field_hex(&at, &header->shared_base) || fail_field(at, "a hex address", err);
    } else if (strcasecmp(key, "local mem base_addr") == 0) {
        return field_hex(&at, &header->local_base) || fail_field(at, "a hex address", err);
    } else if (strcasecmp(key, "accelsim tracer version") == 0) {
        return parse_version(value, &header->version, err);
    } else if (strcasecmp(key, "enable lineinfo") == 0) {
        header->has_line_numbers = strcmp(value, "0") != 0;
    }
    return true;
}

bool header_finish(struct header *header, struct error *err)
{
    struct launch *launch = &header->launch;
    if (!*header->name)
        snprintf(header->name, sizeof header->name, "unnamed");
    launch->cluster[0] = launch->cluster[1] = launch->cluster[2] = 1;
    if (!(launch->grid[0] | launch->grid[1] | launch->grid[2]))
        return fail(err, "the header needs a line such as `-grid dim = (8,1,1)`");
    if (!(launch->block[0] | launch->block[1] | launch->block[2]))
        return fail(err, "the header needs a line such as `-block dim = (256,1,1)`");
    return launch_check(launch, err);
}
