/*
 * The CUDA runtime, with no nvcc. This program starts itself as gpusim exec would start a user's,
 * and that copy runs the tests, through the libraries that it finds loaded.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "runtime/program.h"
#include "runtime/protocol.h"
#include "support/fat_binary.h"
#include "support/support.h"

enum { TO_DEVICE = 1, TO_HOST };

static const char ptx[] = ".version 7.0\n.target sm_80\n.address_size 64\n"
                          ".entry store(.param .u32 value, .param .u64 to) {\n"
                          ".reg .u32 %v; .reg .u64 %p;\n"
                          "ld.param.u32 %v, [value]; ld.param.u64 %p, [to];\n"
                          "st.global.u32 [%p], %v; ret; }\n";

/* Calls a function as a program that was linked with this version does. */
static uint64_t call_in(const char *version, const char *name, const uint64_t w[8])
{
    void *symbol = dlvsym(RTLD_DEFAULT, name, version);
    expect(symbol, "%s has no %s", version, name);
    uint64_t (*function)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                         uint64_t);
    memcpy(&function, &symbol, sizeof function);
    return (uint32_t)function(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7]);
}

#define AT(pointer) ((uintptr_t)(pointer))
#define GIVES(code, name, ...) \
    assert_int_equal(call_in("libcudart.so.12", #name, (uint64_t[8]){__VA_ARGS__}), code)
#define OK(...) GIVES(cudaSuccess, __VA_ARGS__)

#define ONE_BY_ONE (1 | UINT64_C(1) << 32), 1
#define LAUNCH(code, stream, ...)                                                                 \
    GIVES(code, cudaLaunchKernel, AT(ptx), ONE_BY_ONE, ONE_BY_ONE, AT(((void *[]){__VA_ARGS__})), \
          0, stream)

static void each_version_has_its_own_properties(void **state)
{
    (void)state;
    const struct {
        const char *version, *name;
        size_t bytes, sm_count_at;
    } layouts[] = {{"libcudart.so.12", "cudaGetDeviceProperties_v2", 1032, 388},
                   {"libcudart.so.13", "cudaGetDeviceProperties", 1008, 384}};
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        int32_t fields[300];
        memset(fields, 0xff, sizeof fields);
        assert_int_equal(call_in(layouts[i].version, layouts[i].name, (uint64_t[8]){AT(fields)}),
                         0);
        assert_int_equal(fields[layouts[i].sm_count_at / 4], 3);
        assert_int_equal(fields[layouts[i].bytes / 4 - 1], 0);
        assert_int_equal(fields[layouts[i].bytes / 4], -1);
    }
}

static void stale_handles_are_refused(void **state)
{
    (void)state;
    uint64_t stream = 0, event = 0, other = 0;
    float ms;
    OK(cudaEventCreate, AT(&event));
    GIVES(cudaErrorInvalidResourceHandle, cudaEventElapsedTime, AT(&ms), event, event);
    OK(cudaEventRecord, event);
    OK(cudaEventElapsedTime_v2, AT(&ms), event, event);
    OK(cudaEventDestroy, event);
    OK(cudaEventCreate, AT(&other));
    GIVES(cudaErrorInvalidResourceHandle, cudaEventRecord, event);
    for (unsigned i = 0; i <= MAX_STREAMS; i++) {
        OK(cudaStreamCreate, AT(&stream));
        OK(cudaStreamDestroy, stream);
    }
    GIVES(cudaErrorInvalidResourceHandle, cudaStreamSynchronize, stream);
    GIVES(cudaErrorNotSupported, cudaStreamBeginCapture_ptsz, 0);
    GIVES(cudaErrorNotSupported, cudaGetLastError, 0);
    OK(cudaGetLastError, 0);
}

static void *use_own_stream(void *code)
{
    *(uint64_t *)code = call_in("libcudart.so.12", "cudaStreamQuery_ptsz", (uint64_t[8]){0});
    return NULL;
}

static void ended_threads_use_up_no_streams(void **state)
{
    (void)state;
    uint64_t streams[MAX_STREAMS - 3], code = 0;
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        OK(cudaStreamCreate, AT(&streams[i]));
    for (unsigned i = 0; i < 8; i++) {
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, use_own_stream, &code), 0);
        pthread_join(thread, NULL);
        assert_int_equal(code, cudaSuccess);
    }
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        OK(cudaStreamDestroy, streams[i]);
}

static void host_memory_may_lie_where_old_linux_puts_it(void **state)
{
    (void)state;
    void *place = (void *)0x2aaaaaaa0000; /* NOLINT(performance-no-int-to-ptr) */
    uint32_t *host = mmap(place, 8, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t device = 0;
    assert_ptr_not_equal(host, MAP_FAILED);
    host[0] = 42;
    OK(cudaMalloc, AT(&device), sizeof *host);
    OK(cudaMemcpy, device, AT(host), sizeof *host, TO_DEVICE);
    OK(cudaMemcpy, AT(host + 1), device, sizeof *host, TO_HOST);
    assert_int_equal(host[1], 42);
    munmap(host, 8);
}

static void a_kernel_runs_and_then_a_fault_sticks(void **state)
{
    (void)state;
    struct bytes binary = {0};
    add_to_fat_binary(&binary, &(struct fat_entry){1, 80, 0, ptx, sizeof ptx, 0});
    const uint64_t wrapper[3] = {0x466243b1 | UINT64_C(1) << 32, AT(binary.items)};
    uint64_t device = 0, nowhere = 0;
    uint32_t value = 42, got = 0;
    LAUNCH(cudaErrorInvalidDeviceFunction, 0, &value, &device);
    call_in("libcudart.so.12", "__cudaRegisterFunction",
            (uint64_t[8]){AT(wrapper), AT(ptx), 0, AT("store")});
    OK(cudaMalloc, AT(&device), sizeof got);
    LAUNCH(cudaSuccess, 0, &value, &device);
    OK(cudaMemcpy, AT(&got), device, sizeof got, TO_HOST);
    assert_int_equal(got, value);
    GIVES(cudaErrorInvalidValue, cudaMemcpy, device + 1, AT(&got), sizeof got, TO_DEVICE);

    LAUNCH(cudaSuccess, 0, &value, &nowhere);
    GIVES(cudaErrorIllegalAddress, cudaDeviceSynchronize, 0);
    GIVES(cudaErrorIllegalAddress, cudaGetLastError, 0);
    GIVES(cudaErrorIllegalAddress, cudaFree, device);
    OK(cudaGetDeviceCount, AT(&got));
    bytes_free(&binary);
}

static void count_warning(void *context, const char *text)
{
    (void)text;
    ++*(unsigned *)context;
}

static void a_program_is_served(void **state)
{
    struct config *config = malloc(sizeof *config);
    struct runtime runtime;
    struct program program;
    struct error err;
    unsigned warnings = 0;
    const char *const arguments[] = {*state, "inside", NULL};
    assert_ok(load_settings(config, "h100 sm.count=3", &err), err);
    const struct live_options options = {
        .config = config, .input = "test", .engine = {.threads = 1}, .context = &warnings};
    assert_ok(runtime_init(&runtime, &options, count_warning, &err) &&
                  program_open(&program, &err) &&
                  program_start(&program, arguments[0], arguments, &err) &&
                  program_serve(&program, &runtime, &err),
              err);
    program_close(&program);
    assert_int_equal(program.wait_status, 0);
    assert_int_equal(runtime.fault, ST_FAULT);
    assert_int_equal(warnings, 3); /* of the missing call, the refused copy and the fault */
    runtime_free(&runtime);
    free(config);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest outside[] = {cmocka_unit_test_prestate(a_program_is_served, argv[0])};
    const struct CMUnitTest inside[] = {
        cmocka_unit_test(each_version_has_its_own_properties),
        cmocka_unit_test(stale_handles_are_refused),
        cmocka_unit_test(ended_threads_use_up_no_streams),
        cmocka_unit_test(host_memory_may_lie_where_old_linux_puts_it),
        cmocka_unit_test(a_kernel_runs_and_then_a_fault_sticks),
    };
    return argc > 1 ? cmocka_run_group_tests(inside, NULL, NULL)
                    : cmocka_run_group_tests(outside, NULL, NULL);
}
