/* What the parts of the launch-file reader share. Every error starts with the file and line. */
#ifndef GPUSIM_WORKLOAD_LAUNCH_FILE_READER_H
#define GPUSIM_WORKLOAD_LAUNCH_FILE_READER_H

#include <yaml.h>

#include "workload/launch_file.h"

struct launch_reader {
    struct setup *setup;
    struct error *err;
    const char *path;
    yaml_document_t document;
    size_t visits; /* aliases can make a short file endless, so work is counted */
};

typedef const yaml_node_t node;

enum { NEAR_MISS = 2 }; /* the most wrong letters for which a name is suggested */

/* Both are false. The first is for an error that is already set. */
void launch_locate(const struct launch_reader *reader, node *at);
#define fail_in(reader, at) (launch_locate(reader, at), false)
#define fail_node(reader, at, ...) \
    (error_set((reader)->err, ST_BAD_INPUT, __VA_ARGS__), fail_in(reader, at))

/* Gives the top node. After success, the caller deletes the document. */
node *launch_load(struct launch_reader *reader);

node *node_numbered(struct launch_reader *reader, int number);
bool node_visit(struct launch_reader *reader, node *at);

/* A scalar's text; for any other node, words that describe it in an error. */
const char *node_text(node *at);
bool node_is_empty(node *at); /* or NULL */

/* Anything but a list counts as a list of one. */
size_t node_length(node *list);
node *node_item(struct launch_reader *reader, node *list, size_t index);

/* Sorts a mapping's values by `keys`, which ends with NULL. Those not given stay NULL. */
bool node_fields(struct launch_reader *reader, node *mapping, const char *what,
                 const char *const keys[], node *values[]);

/* Integers are exact to 64 bits, and `real` is set for them too. */
struct literal {
    bool is_integer;
    uint64_t integer;
    double real;
};

bool literal_parse(const char *text, struct literal *out);

/* Leaves `value` alone if the node is NULL. */
bool node_count(struct launch_reader *reader, node *at, const char *what, uint64_t least,
                uint64_t most, uint64_t *value);
bool node_path(struct launch_reader *reader, node *at, const char *what, char path[PATH_MAX]);

/* Whether it is a whole number that an integer of this kind can hold. */
bool literal_fits(struct literal literal, unsigned bits, bool is_signed);

bool launch_read_buffers(struct launch_reader *reader, node *buffers, save_list *saves);

/* The caller frees `arguments`' items and `scratch`, which holds their bytes. */
typedef ARRAY(struct argument) argument_list;
bool launch_read_arguments(struct launch_reader *reader, node *list,
                           const struct ptx_function *kernel, struct arena *scratch,
                           argument_list *arguments);

#endif
