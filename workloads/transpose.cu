// Three ways to transpose a matrix. A block of 32 x 8 threads moves a tile of 32 x 32.

constexpr unsigned TILE = 32, BLOCK_ROWS = 8, EACH = TILE / BLOCK_ROWS;

// A thread's elements of one column. Past the matrix's edge it repeats the last, so that all its
// loads go out together with no branch between them.
__device__ inline void fetch(float (&mine)[EACH], const float *in, unsigned rows, unsigned cols)
{
    const unsigned col = min(blockIdx.x * TILE + threadIdx.x, cols - 1);
    for (unsigned i = 0; i < EACH; i++) {
        const size_t row = min(blockIdx.y * TILE + threadIdx.y + i * BLOCK_ROWS, rows - 1);
        mine[i] = in[row * cols + col];
    }
}

// A warp reads along a row but writes down a column, using 4 bytes of each 32-byte sector.
extern "C" __global__ void transpose_naive(const float *in, float *out, unsigned rows,
                                           unsigned cols)
{
    float mine[EACH];
    fetch(mine, in, rows, cols);
    const unsigned col = blockIdx.x * TILE + threadIdx.x;
    for (unsigned i = 0; i < EACH; i++) {
        const unsigned row = blockIdx.y * TILE + threadIdx.y + i * BLOCK_ROWS;
        if (row < rows && col < cols)
            out[size_t(col) * rows + row] = mine[i];
    }
}

// The tile turns in shared memory, so both reads and writes go along rows.
template <unsigned PITCH>
__device__ void through_shared(const float *in, float *out, unsigned rows, unsigned cols)
{
    __shared__ float tile[TILE][PITCH];
    float mine[EACH];
    fetch(mine, in, rows, cols);
    for (unsigned i = 0; i < EACH; i++)
        tile[threadIdx.y + i * BLOCK_ROWS][threadIdx.x] = mine[i];
    __syncthreads();
    for (unsigned i = 0; i < EACH; i++)
        mine[i] = tile[threadIdx.x][threadIdx.y + i * BLOCK_ROWS];

    const unsigned row = blockIdx.y * TILE + threadIdx.x;
    for (unsigned i = 0; i < EACH; i++) {
        const unsigned col = blockIdx.x * TILE + threadIdx.y + i * BLOCK_ROWS;
        if (row < rows && col < cols)
            out[size_t(col) * rows + row] = mine[i];
    }
}

// There are 32 banks, so a whole column of the tile is in one, and takes 32 turns to read.
extern "C" __global__ void transpose_shared(const float *in, float *out, unsigned rows,
                                            unsigned cols)
{
    through_shared<TILE>(in, out, rows, cols);
}

// One unused element in each row moves the next row on by a bank.
extern "C" __global__ void transpose_padded(const float *in, float *out, unsigned rows,
                                            unsigned cols)
{
    through_shared<TILE + 1>(in, out, rows, cols);
}
