#include "base/units.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/bits.h"

/* Within a dimension, the units that we print come first, in rising order. */
static const struct unit {
    const char *name;
    double scale;
    enum dimension dimension;
    bool printed;
} units[] = {
    {"", 1, DIM_NUMBER, true},
    {"B", 1, DIM_BYTES, true},
    {"KiB", 0x1p10, DIM_BYTES, true},
    {"MiB", 0x1p20, DIM_BYTES, true},
    {"GiB", 0x1p30, DIM_BYTES, true},
    {"TiB", 0x1p40, DIM_BYTES, true},
    {"bytes", 1, DIM_BYTES, false},
    {"kB", 1e3, DIM_BYTES, false},
    {"MB", 1e6, DIM_BYTES, false},
    {"GB", 1e9, DIM_BYTES, false},
    {"TB", 1e12, DIM_BYTES, false},
    {"Hz", 1, DIM_HERTZ, true},
    {"kHz", 1e3, DIM_HERTZ, true},
    {"MHz", 1e6, DIM_HERTZ, true},
    {"GHz", 1e9, DIM_HERTZ, true},
    {"B/s", 1, DIM_BANDWIDTH, true},
    {"kB/s", 1e3, DIM_BANDWIDTH, true},
    {"MB/s", 1e6, DIM_BANDWIDTH, true},
    {"GB/s", 1e9, DIM_BANDWIDTH, true},
    {"TB/s", 1e12, DIM_BANDWIDTH, true},
    {"MiB/s", 0x1p20, DIM_BANDWIDTH, false},
    {"GiB/s", 0x1p30, DIM_BANDWIDTH, false},
    {"TiB/s", 0x1p40, DIM_BANDWIDTH, false},
    {"ns", 1e-9, DIM_SECONDS, true},
    {"us", 1e-6, DIM_SECONDS, true},
    {"ms", 1e-3, DIM_SECONDS, true},
    {"s", 1, DIM_SECONDS, true},
    {"ps", 1e-12, DIM_SECONDS, false},
    {"\u00b5s", 1e-6, DIM_SECONDS, false}, /* the micro sign */
    {"\u03bcs", 1e-6, DIM_SECONDS, false}, /* Greek mu */
    {"cycles", 1, DIM_CYCLES, true},
    {"cycle", 1, DIM_CYCLES, false},
    {"W", 1, DIM_WATTS, true},
    {"kW", 1e3, DIM_WATTS, false},
    {"pJ", 1e-12, DIM_JOULES, true},
    {"nJ", 1e-9, DIM_JOULES, true},
    {"uJ", 1e-6, DIM_JOULES, true},
    {"mJ", 1e-3, DIM_JOULES, true},
    {"J", 1, DIM_JOULES, true},
    {"fJ", 1e-15, DIM_JOULES, false},
    {"V", 1, DIM_VOLTS, true},
    {"mV", 1e-3, DIM_VOLTS, false},
};

/* Skips spaces, including the no-break ones that come with text pasted from a data sheet. */
static const char *skip_spaces(const char *text)
{
    static const char *const spaces[] = {" ", "\t", "\u00a0", "\u202f"};
    for (size_t i = 0; i < COUNT_OF(spaces); i++)
        if (strncmp(text, spaces[i], strlen(spaces[i])) == 0)
            return text + strlen(spaces[i]) + strspn(text + strlen(spaces[i]), " \t");
    return text;
}

/* Links are sold in bits a second, so a unit that says so must not pass for bytes. 0 if not. */
static double bits_per_second(const char *name)
{
    static const char prefixes[] = "KMGT";
    const char *prefix = *name ? strchr(prefixes, toupper((unsigned char)*name)) : NULL;
    if (!prefix)
        return 0;
    const char *rest = name + 1;
    const bool is_bits = (isupper((unsigned char)*name) && strcmp(rest, "b/s") == 0) ||
                         strcmp(rest, "bps") == 0 || strcasecmp(rest, "bit/s") == 0;
    return is_bits ? pow(1000, (double)(prefix - prefixes + 1)) : 0;
}

bool quantity_parse(const char *text, struct quantity *out, struct error *err)
{
    char *end;
    double number = strtod(text, &end);
    if (end == text || !isfinite(number))
        return fail(err, "'%s' is not a number", text);
    if (*end == ',' && isdigit((unsigned char)end[1]))
        return fail(err, "'%s' has a comma; write decimals with a point and thousands plain", text);
    const char *name = skip_spaces(end);
    if (bits_per_second(name) > 0)
        return fail(
            err, "'%s' counts bits, which in bytes is %s", text,
            quantity_exact((struct quantity){number * bits_per_second(name) / 8, DIM_BANDWIDTH})
                .text);
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcasecmp(name, units[i].name) == 0) {
            *out = (struct quantity){number * units[i].scale, units[i].dimension};
            return true;
        }
    }
    return fail(err, "'%s' has an unknown unit, '%s'", text, name);
}

double quantity_or_nan(const char *text)
{
    struct error ignored;
    struct quantity quantity;
    return quantity_parse(text, &quantity, &ignored) ? quantity.value : NAN;
}

static const struct unit *unit_for(double value, enum dimension dimension)
{
    const struct unit *best = NULL;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (units[i].printed && units[i].dimension == dimension &&
            (!best || value >= units[i].scale))
            best = &units[i];
    return best;
}

static struct quantity_text with_unit(double value, const struct unit *unit, int digits)
{
    struct quantity_text out;
    snprintf(out.text, sizeof out.text, "%.*g%s%s", digits, value / unit->scale,
             *unit->name ? " " : "", unit->name);
    return out;
}

struct quantity_text quantity_exact(struct quantity quantity)
{
    const struct unit *unit = unit_for(quantity.value, quantity.dimension);
    if (quantity.dimension == DIM_BYTES)
        while (unit->scale > 1 && fmod(quantity.value, unit->scale) != 0)
            unit--;
    return with_unit(quantity.value, unit, 15);
}

struct quantity_text quantity_rounded(double value, enum dimension dimension)
{
    const struct unit *unit = unit_for(value, dimension);
    return with_unit(value, unit, value / unit->scale >= 999 ? 4 : 3);
}

struct quantity_text count_text(double count)
{
    char digits[32];
    snprintf(digits, sizeof digits, "%.0f", count);
    struct quantity_text out = {{0}};
    char *to = out.text;
    for (const char *from = digits; *from; from++) {
        if (from > digits && strlen(from) % 3 == 0)
            *to++ = ',';
        *to++ = *from;
    }
    return out;
}

struct quantity_text figure_text(double value)
{
    if (value >= 999.5 && value < 1e10)
        return count_text(value);
    struct quantity_text out = {"-"};
    if (!isnan(value))
        snprintf(out.text, sizeof out.text, "%.3g", value);
    return out;
}
