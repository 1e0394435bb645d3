/* Writes one JSON object with a long array in it, without holding the whole array in memory. */
#ifndef GPUSIM_REPORT_JSON_H
#define GPUSIM_REPORT_JSON_H

#include <jansson.h>
#include <stdint.h>

#include "base/error.h"

/* Each of these takes over its value, and fails if that is NULL, as it is when memory ran out. */

/* Writes the members of `head`, which has at least one, and opens the array. */
bool json_begin(FILE *out, json_t *head, const char *array_name, struct error *err);
bool json_item(FILE *out, json_t *item, size_t index, struct error *err);

/* Closes the array, and ends with the members of `tail`, which has at least one. */
bool json_end(FILE *out, json_t *tail, struct error *err);

/* Each takes over its value, and frees its container if anything is missing. */
json_t *json_with_item(json_t *array, json_t *item);
json_t *json_with_member(json_t *object, const char *key, json_t *value);

json_t *json_figure(double value); /* an integer if it is whole */
json_t *json_id(int64_t id);       /* null for 0, which nothing stored has */
json_t *json_shape(const uint32_t shape[3]);

#endif
