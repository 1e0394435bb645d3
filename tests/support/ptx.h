/* Executes a few lines of PTX on given bytes, with no timing. */
#ifndef GPUSIM_TESTS_SUPPORT_PTX_H
#define GPUSIM_TESTS_SUPPORT_PTX_H

#include "plan/tensor_map.h"
#include "support/support.h"

enum { PTX_TEST_BUFFERS = 4, TILE_BYTES = 32768 };

/*
 * The body finds the buffers' addresses in %buffer0 to %buffer3, its place in the grid in %thread,
 * the tensor map's address in %map, and in %tile that of TILE_BYTES of shared memory, aligned to
 * 1024. With GPUSIM_KERNELS set, each kernel is also saved in that folder, for ptxas to vet.
 */
struct ptx_test {
    const char *body;
    const char *settings;              /* for Tensor Core arithmetic; NULL if there is none */
    unsigned blocks, threads, cluster; /* 0 means 1 */
    bool unoptimised;
    struct {
        void *bytes; /* read before the launch, and written after it */
        size_t size;
    } buffers[PTX_TEST_BUFFERS];
    struct tensor_map map; /* of buffer 0, if it has a rank */
    const char *functions; /* and variables, which come before the kernel; may be NULL */
};

bool try_ptx(const struct ptx_test *test, struct error *err);
void run_ptx(const struct ptx_test *test); /* fails the test on an error */

/* Text that is built a piece at a time. Start it zeroed. */
struct source {
    char text[16384];
    size_t length;
};

void emit(struct source *source, const char *format, ...) PRINTF_LIKE(2, 3);

/* Calls `visit` with each text that a pattern such as "add{,.sat}.{s32,u32}" stands for. */
void expand(const char *pattern, void (*visit)(const char *text, const void *context),
            const void *context);

#endif
