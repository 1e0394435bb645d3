#include "report/json.h"

#include <math.h>
#include <stdlib.h>

static bool put(FILE *out, const char *before, json_t *value, size_t flags, struct error *err)
{
    char *text = json_dumps(value, flags | JSON_REAL_PRECISION(15));
    json_decref(value);
    if (!text)
        return fail_memory(err);
    fprintf(out, "%s%s", before, text);
    free(text);
    return true;
}

bool json_begin(FILE *out, json_t *head, const char *array_name, struct error *err)
{
    if (!put(out, "{", head, JSON_EMBED, err))
        return false;
    fprintf(out, ",\n \"%s\": [", array_name);
    return true;
}

bool json_item(FILE *out, json_t *item, size_t index, struct error *err)
{
    return put(out, index ? ",\n  " : "\n  ", item, 0, err);
}

bool json_end(FILE *out, json_t *tail, struct error *err)
{
    if (!put(out, "],\n ", tail, JSON_EMBED, err))
        return false;
    fputs("}\n", out);
    return true;
}

json_t *json_figure(double value)
{
    return value == floor(value) && fabs(value) < 0x1p62 ? json_integer((json_int_t)value)
                                                         : json_real(value);
}

json_t *json_id(int64_t id)
{
    return id ? json_integer(id) : json_null();
}

json_t *json_shape(const uint32_t shape[3])
{
    return json_pack("[III]", (json_int_t)shape[0], (json_int_t)shape[1], (json_int_t)shape[2]);
}

json_t *json_with_item(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

json_t *json_with_member(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}
