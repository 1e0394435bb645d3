/* A PTX file, parsed: its functions and variables. */
#ifndef GPUSIM_PTX_MODULE_H
#define GPUSIM_PTX_MODULE_H

#include "base/arena.h"
#include "base/array.h"
#include "base/error.h"
#include "ptx/instruction.h"

enum { PTX_MAX_PARAM_BYTES = 32764, PTX_MAX_FRAME_BYTES = 512 << 10 };

struct ptx_parameter {
    const char *name;
    /* A kernel's is an offset among its parameters; a function's is in its frame or a register. */
    struct ptx_value place;
    uint32_t bytes;
    uint8_t type;
    bool is_array, is_result;
};

struct ptx_function {
    const char *name;
    const char *source_file;            /* that source lines count in; NULL if there are none */
    ARRAY(struct ptx_instruction) code; /* a body ends with a return; a declaration has none */
    ARRAY(uint8_t) register_bits;       /* 1 for a predicate */
    ARRAY(struct ptx_parameter) parameters;
    uint32_t label_count, frame_bytes, frame_align, param_bytes, line;
    uint32_t file_number; /* 1 + the source file's */
    /* From the directives of these names; 0 if absent. */
    uint32_t reqntid[3], maxntid[3], reqnctapercluster[3], maxnreg, minnctapersm;
    uint64_t address; /* what a pointer to it holds */
    bool is_kernel;
};

struct ptx_variable {
    const char *name;
    uint64_t bytes;
    uint32_t align;
    uint8_t space, type;
    bool is_extern;
    ARRAY(struct ptx_value) initial; /* its first elements; the rest are 0 */
};

struct ptx_module {
    struct arena arena;
    const char *name;          /* of the file */
    unsigned target;           /* as 80 for sm_80 */
    bool uses_reserved_shared; /* as cooperative groups do, for their scratch space */
    ARRAY(struct ptx_function) functions;
    ARRAY(struct ptx_variable) variables; /* global, constant and shared, in order of declaration */
};

/* `text` ends with a NUL. Errors start with "name:line". */
struct ptx_module *ptx_parse(const char *name, const char *text, struct error *err);
void ptx_module_free(struct ptx_module *module);
void ptx_function_free(struct ptx_function *function);

/* By its mangled name, or by its plain one if only one kernel has that. */
const struct ptx_function *ptx_find_kernel(const struct ptx_module *module, const char *name,
                                           struct error *err);

/* Writes a variable's first value into zeroed memory. `addresses` has each variable's. */
void ptx_initialise(const struct ptx_module *module, const struct ptx_variable *variable,
                    const uint64_t *addresses, uint8_t *memory);

#endif
