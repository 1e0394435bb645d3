/* libFuzzer's entry. Every input goes to both readers. */
#include "fuzz/targets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_config(data, size);
    fuzz_trace(data, size);
    return 0;
}
