/* libFuzzer's entries. A word of an input says if it is PTX or a launch file. */
#include <string.h>

#include "base/hash.h"
#include "fuzz/targets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

static bool mentions(const uint8_t *data, size_t size, const char *word)
{
    return memmem(data, size, word, strlen(word)) != NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (mentions(data, size, ".entry")) {
        fuzz_ptx(data, size);
    } else if (mentions(data, size, "launches")) {
        fuzz_launch_file(data, size);
    } else {
        fuzz_config(data, size);
        fuzz_trace(data, size);
    }
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    uint64_t random = seed;
    const unsigned words_in_8 = mentions(data, size, ".entry")     ? 7
                                : mentions(data, size, "launches") ? 4
                                                                   : 0;
    if (random_next(&random) % 8 >= words_in_8)
        return LLVMFuzzerMutate(data, size, most);
    struct bytes text = {0};
    put_bytes(&text, data, size);
    mutate_words(&text, &random);
    size = text.count < most ? text.count : most;
    if (size)
        memcpy(data, text.items, size);
    bytes_free(&text);
    return size;
}
