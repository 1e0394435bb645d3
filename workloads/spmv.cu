// y = A x for a sparse matrix in CSR form: row r is entries starts[r] up to starts[r + 1].

// A thread for each row. Lanes read far apart, and a warp takes as long as its longest row.
extern "C" __global__ void spmv_thread(const unsigned *starts, const unsigned *columns,
                                       const float *values, const float *x, float *y, unsigned rows)
{
    const unsigned row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows)
        return;
    float sum = 0;
#pragma unroll 1
    for (unsigned i = starts[row], end = starts[row + 1]; i < end; i++)
        sum += values[i] * x[columns[i]];
    y[row] = sum;
}

// A warp for each row. Lanes read neighbouring entries, but short rows leave most of them idle.
extern "C" __global__ void spmv_warp(const unsigned *starts, const unsigned *columns,
                                     const float *values, const float *x, float *y, unsigned rows)
{
    const unsigned row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    if (row >= rows)
        return;
    float sum = 0;
#pragma unroll 1
    for (unsigned i = starts[row] + lane, end = starts[row + 1]; i < end; i += 32)
        sum += values[i] * x[columns[i]];
    for (unsigned half = 16; half; half /= 2)
        sum += __shfl_down_sync(0xffffffff, sum, half);
    if (lane == 0)
        y[row] = sum;
}
