// What the microbenchmarks share.
#pragma once

using fp32 = float;
using fp64 = double;

// Gives back `value`, which must not be -1. Every thread has to wait for its own value to take part
// in the vote, so the compiler cannot drop the loads of threads that store nothing. Storing only
// `if (value == -1)` would do that too, but the path would then depend on loaded data.
template <class T> __device__ T await(T value)
{
    return __any_sync(0xffffffff, value == T(-1)) ? T(0) : value;
}
