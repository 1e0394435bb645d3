// Textbook kernels, for comparing lowering with ptxas. lowering.ptx is nvcc 13.0's output for
// `nvcc -arch=sm_80 -ptx lowering.cu`, without its comments.
#define KERNEL extern "C" __global__ void
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL vector_add(const float *a, const float *b, float *c, int n)
{
    int i = THREAD;
    if (i < n)
        c[i] = a[i] + b[i];
}

KERNEL sgemm_naive(const float *a, const float *b, float *c, int m, int n, int k)
{
    int row = blockIdx.y * blockDim.y + threadIdx.y, column = THREAD;
    if (row < m && column < n) {
        float sum = 0;
        for (int i = 0; i < k; i++)
            sum += a[row * k + i] * b[i * n + column];
        c[row * n + column] = sum;
    }
}

KERNEL sgemm_tiled(const float *a, const float *b, float *c, int n, int k)
{
    __shared__ float a_tile[32][32], b_tile[32][32];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 32 + y, column = blockIdx.x * 32 + x;
    float sum = 0;
    for (int start = 0; start < k; start += 32) {
        a_tile[y][x] = a[row * k + start + x];
        b_tile[y][x] = b[(start + y) * n + column];
        __syncthreads();
        for (int i = 0; i < 32; i++)
            sum += a_tile[y][i] * b_tile[i][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

// Each of 256 threads makes 8 x 8 of a 128 x 128 tile. A is stored transposed.
KERNEL sgemm_blocked(const float *a, const float *b, float *c, int n, int k)
{
    __shared__ float a_tile[8][128], b_tile[8][128];
    int t = threadIdx.x, x = t % 16 * 8, y = t / 16 * 8, row = t / 32, column = t % 32 * 4;
    float sums[8][8] = {};
    for (int start = 0; start < k; start += 8) {
        int at = (start + row) * n + column;
        *(float4 *)&a_tile[row][column] = *(const float4 *)&a[at + blockIdx.y * 128];
        *(float4 *)&b_tile[row][column] = *(const float4 *)&b[at + blockIdx.x * 128];
        __syncthreads();
        for (int step = 0; step < 8; step++)
            for (int i = 0; i < 8; i++)
                for (int j = 0; j < 8; j++)
                    sums[i][j] += a_tile[step][y + i] * b_tile[step][x + j];
        __syncthreads();
    }
    for (int i = 0; i < 8; i++)
        for (int j = 0; j < 8; j++)
            c[(blockIdx.y * 128 + y + i) * n + blockIdx.x * 128 + x + j] = sums[i][j];
}

KERNEL sum(const float *in, float *out, int n)
{
    extern __shared__ float sums[];
    int t = threadIdx.x;
    float own = 0;
    for (int i = THREAD; i < n; i += gridDim.x * blockDim.x)
        own += in[i];
    sums[t] = own;
    __syncthreads();
    for (int half = blockDim.x / 2; half; half >>= 1) {
        if (t < half)
            sums[t] += sums[t + half];
        __syncthreads();
    }
    if (t == 0)
        atomicAdd(out, sums[0]);
}

KERNEL stencil(const double *in, double *out, int width, int height)
{
    int x = THREAD, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x > 0 && y > 0 && x < width - 1 && y < height - 1) {
        size_t i = (size_t)y * width + x;
        out[i] = 0.2 * (in[i] + in[i - 1] + in[i + 1] + in[i - width] + in[i + width]);
    }
}

KERNEL nbody(const float4 *bodies, float4 *forces, int n)
{
    float4 own = bodies[THREAD], force = {};
    for (int i = 0; i < n; i++) {
        float4 other = bodies[i];
        float x = other.x - own.x, y = other.y - own.y, z = other.z - own.z;
        float inverse = rsqrtf(x * x + y * y + z * z + 1e-9f);
        float pull = inverse * inverse * inverse * other.w;
        force = {force.x + x * pull, force.y + y * pull, force.z + z * pull};
    }
    forces[THREAD] = force;
}

KERNEL spmv(const int *starts, const int *columns, const float *a, const float *x, float *y)
{
    float sum = 0;
    for (int i = starts[THREAD]; i < starts[THREAD + 1]; i++)
        sum += a[i] * x[columns[i]];
    y[THREAD] = sum;
}
