/* Each target feeds bytes to one reader. It may refuse them, but must not crash, hang or leak. */
#ifndef GPUSIM_TESTS_FUZZ_TARGETS_H
#define GPUSIM_TESTS_FUZZ_TARGETS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/bytes.h"

/* Each says whether the input was accepted. They write a file in the current folder. */
bool fuzz_config(const uint8_t *data, size_t size);

/* Accel-Sim text or trace.bin. Checksums are mended first, so that damage reaches the decoders. */
bool fuzz_trace(const uint8_t *data, size_t size);

/* Launches each kernel, with arguments to suit it, and executes and times it. */
bool fuzz_ptx(const uint8_t *data, size_t size);

bool fuzz_launch_file(const uint8_t *data, size_t size);

/* words.c */
void mutate_words(struct bytes *text, uint64_t *random);

/* Its instructions are grammatical, but have any modifiers, types and operands. */
struct bytes invent_kernel(uint64_t *random);

#endif
