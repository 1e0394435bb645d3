/* NumPy's .npy files. An array of any shape is a flat run of elements here, in row-major order. */
#ifndef GPUSIM_WORKLOAD_NPY_H
#define GPUSIM_WORKLOAD_NPY_H

#include "base/error.h"
#include "plan/buffer.h"

enum { NPY_MAX_RANK = 64 };

struct npy {
    const char *path;
    int fd;
    uint64_t data_offset, count, shape[NPY_MAX_RANK];
    unsigned rank, item_bytes;
    char kind; /* f, i, u or b, as in NumPy */
    bool is_big_endian, is_column_major;
};

/* Reads the header. After success, the caller closes it. */
bool npy_open(struct npy *npy, const char *path, struct error *err);
void npy_close(struct npy *npy);

/* The narrowest type that holds its elements exactly. */
enum number_type npy_type(const struct npy *npy);

/* Converts every element into the array at `data`. */
bool npy_read(const struct npy *npy, enum number_type type, uint8_t *data, struct error *err);

/* Writes `bytes`, which the buffer describes, whole or not at all. */
bool npy_save(const char *path, const struct buffer *buffer, const uint8_t *bytes,
              struct error *err);

#endif
