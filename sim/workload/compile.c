#include "workload/compile.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/bits.h"
#include "base/file.h"
#include "base/process.h"
#include "base/text.h"

enum { MAX_SOURCE_BYTES = 64 << 20 };

/* Without NVIDIA's toolkit clang has no CUDA headers. This is enough for plain kernels. */
static const char clang_prelude[] =
    "#pragma once\n"
    "#define __global__ __attribute__((global))\n"
    "#define __device__ __attribute__((device))\n"
    "#define __host__ __attribute__((host))\n"
    "#define __shared__ __attribute__((shared))\n"
    "#define __constant__ __attribute__((constant))\n"
    "#define __forceinline__ inline __attribute__((always_inline))\n"
    "#define __align__(n) __attribute__((aligned(n)))\n"
    "#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))\n"
    "#include <__clang_cuda_builtin_vars.h>\n"
    "#include <stddef.h>\n"
    "#include <stdint.h>\n"
    "#define D static __device__ __forceinline__\n"
    "struct __align__(8) float2 { float x, y; };\n"
    "struct __align__(16) float4 { float x, y, z, w; };\n"
    "template <class T> D T min(T a, T b) { return a < b ? a : b; }\n"
    "template <class T> D T max(T a, T b) { return a > b ? a : b; }\n"
    "D float fminf(float a, float b) { return __builtin_fminf(a, b); }\n"
    "D float fmaxf(float a, float b) { return __builtin_fmaxf(a, b); }\n"
    "D float fabsf(float a) { return __builtin_fabsf(a); }\n"
    "D float fmaf(float a, float b, float c) { return __builtin_fmaf(a, b, c); }\n"
    "D float sqrtf(float a) { return __nvvm_sqrt_rn_f(a); }\n"
    "D float __expf(float a) { return __nvvm_ex2_approx_f(a * 1.44269504f); }\n"
    "D int atomicAdd(int *p, int v) { return __nvvm_atom_add_gen_i(p, v); }\n"
    "D unsigned atomicAdd(unsigned *p, unsigned v) { return atomicAdd((int *)p, (int)v); }\n"
    "D float atomicAdd(float *p, float v) { return __nvvm_atom_add_gen_f(p, v); }\n"
    "D void __syncwarp(unsigned m = ~0u) { __nvvm_bar_warp_sync(m); }\n"
    "#define SHUFFLE(name, mode, edge, T, suffix) D T name(unsigned m, T v, int lane) "
    "{ return __nvvm_shfl_sync_##mode##_##suffix(m, v, lane, edge); }\n"
    "#define SHUFFLES(...) SHUFFLE(__VA_ARGS__, int, i32) SHUFFLE(__VA_ARGS__, unsigned, i32) "
    "SHUFFLE(__VA_ARGS__, float, f32)\n"
    "SHUFFLES(__shfl_sync, idx, 31) SHUFFLES(__shfl_xor_sync, bfly, 31)\n"
    "SHUFFLES(__shfl_down_sync, down, 31) SHUFFLES(__shfl_up_sync, up, 0)\n"
    "#undef D\n#undef SHUFFLE\n#undef SHUFFLES\n";

enum { CUDA_FILE, PTX_FILE, CUBIN_FILE, LOG_FILE, PRELUDE_FILE, FILE_COUNT };

struct job {
    const char *path; /* the user's */
    char home[PATH_MAX], scratch[PATH_MAX], files[FILE_COUNT][PATH_MAX + 32];
    struct error *err;
};

enum outcome { WORKED, FAILED, ABSENT };

char *source_read(const char *path, struct error *err)
{
    uint64_t size = 0;
    const int fd = file_open(path, &size, err);
    if (fd < 0)
        return NULL;
    char *text = size <= MAX_SOURCE_BYTES ? calloc(size + 1, 1) : NULL;
    bool ok = true;
    if (size > MAX_SOURCE_BYTES)
        ok = fail(err, "%s is over the limit of 64 MiB", path);
    else if (!text)
        ok = fail_memory(err);
    else if (!file_read_at(fd, 0, text, size))
        ok = fail(err, "cannot read %s", path);
    else if (strlen(text) != size)
        ok = fail(err, "%s is not text; expected PTX or CUDA source in UTF-8", path);
    else if (text_starts_with(text, "\xef\xbb\xbf"))
        memmove(text, text + 3, size - 2);
    close(fd);
    if (!ok)
        free(text);
    return ok ? text : NULL;
}

/* Runs in the source's folder, with its output in `log` or else on standard error. */
static enum outcome run(const struct job *job, const char *const arguments[], const char *log)
{
    const int out = log ? open(log, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : STDERR_FILENO;
    const struct process process = {arguments, out, out, .folder = job->home};
    int status = 0;
    const int code = out < 0 ? errno : process_run(&process, &status);
    if (log && out >= 0)
        close(out);
    if (code == ENOENT || code == EACCES)
        return ABSENT;
    if (code)
        error_set(job->err, ST_HOST, "cannot run %s: %s", arguments[0], strerror(code));
    else if (WIFSIGNALED(status))
        error_set(job->err, WTERMSIG(status) == SIGINT ? ST_INTERRUPTED : ST_HOST,
                  "%s was stopped: %s", arguments[0], strsignal(WTERMSIG(status)));
    else if (WEXITSTATUS(status))
        error_set(job->err, ST_BAD_INPUT, "%s could not compile %s", arguments[0], job->path);
    return code || status ? FAILED : WORKED;
}

/*
 * The compilers get a copy whose first line names the user's file. nvcc hands its arguments to a
 * shell, so the user's own path, which may hold anything, is never among them.
 */
static bool write_file(const struct job *job, unsigned which, const char *text)
{
    FILE *file = fopen(job->files[which], "w");
    if (file && which == CUDA_FILE) {
        fputs("#line 1 \"", file);
        for (const char *at = job->path; *at; at++)
            fputc(strchr("\"\\\n\r", *at) ? '_' : *at, file);
        fputs("\"\n", file);
    }
    bool ok = file && fputs(text, file) >= 0;
    ok = file && fclose(file) == 0 && ok;
    return ok || fail_host(job->err, "cannot write %s: %s", job->files[which], strerror(errno));
}

static enum outcome use_nvcc(const struct job *job, const char *target, struct compiled *out)
{
    const char *cuda = job->files[CUDA_FILE], *ptx = job->files[PTX_FILE];
    const char *const nvcc[] = {"nvcc", "-ptx", "-lineinfo", "-arch", target,
                                "-I.",  cuda,   "-o",        ptx,     NULL};
    const char *const ptxas[] = {"ptxas", "-v", "-arch", target, ptx, "-o", job->files[CUBIN_FILE],
                                 NULL};
    enum outcome outcome = run(job, nvcc, NULL);
    if (outcome != WORKED)
        return outcome;
    outcome = run(job, ptxas, job->files[LOG_FILE]);
    struct error ignored;
    out->log = outcome == ABSENT ? NULL : source_read(job->files[LOG_FILE], &ignored);
    if (outcome == FAILED && out->log)
        error_append(job->err, ":\n%s", text_trim(out->log));
    return outcome == FAILED ? FAILED : WORKED;
}

/* Always for sm_80: older releases know nothing newer, and the prelude has nothing newer. */
static enum outcome use_clang(const struct job *job, const char *program)
{
    /* clang-format off */
    const char *const clang[] = {
        program, "-x", "cuda", "--cuda-device-only", "--cuda-gpu-arch=sm_80", "-nocudainc",
        "-nocudalib", "-Wno-unknown-cuda-version", "-Xclang", "-target-feature", "-Xclang",
        "+ptx70", "-std=c++17", "-O3", "-gline-tables-only", "-I.", "-I", job->scratch, "-include",
        job->files[PRELUDE_FILE], "-S", job->files[CUDA_FILE], "-o", job->files[PTX_FILE], NULL};
    /* clang-format on */
    const enum outcome outcome =
        write_file(job, PRELUDE_FILE, clang_prelude) ? run(job, clang, NULL) : FAILED;
    if (outcome == FAILED && job->err->status == ST_BAD_INPUT)
        error_append(job->err, "; without nvcc, only plain kernels with no host code compile");
    return outcome;
}

static bool make_scratch(struct job *job)
{
    static const char *const names[FILE_COUNT] = {"source.cu", "source.ptx", "source.cubin", "log",
                                                  "cuda_runtime.h"};
    const char *folder = scratch_folder();
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/gpusim-XXXXXX", folder);
    if (!mkdtemp(pattern) || !realpath(pattern, job->scratch))
        return fail_host(job->err, "cannot make a scratch folder in %s: %s", folder,
                         strerror(errno));
    for (unsigned i = 0; i < FILE_COUNT; i++)
        snprintf(job->files[i], sizeof job->files[i], "%s/%s", job->scratch, names[i]);
    return true;
}

bool compile_cuda(const char *path, const char *cuda, const char *target, struct compiled *out,
                  struct error *err)
{
    static const char *const clangs[] = {"clang++", "clang"};
    struct job job = {.path = path, .err = err};
    path_beside(path, ".", job.home);
    if (!make_scratch(&job))
        return false;
    enum outcome outcome = write_file(&job, CUDA_FILE, cuda) ? use_nvcc(&job, target, out) : FAILED;
    for (size_t i = 0; outcome == ABSENT && i < COUNT_OF(clangs); i++)
        outcome = use_clang(&job, clangs[i]);
    if (outcome == ABSENT)
        error_set(err, ST_BAD_INPUT,
                  "%s needs a compiler, and neither nvcc nor clang is on the PATH; install the "
                  "CUDA toolkit or clang (neither needs a GPU), or give a .ptx file",
                  path);
    if (outcome == WORKED)
        out->ptx = source_read(job.files[PTX_FILE], err);
    for (unsigned i = 0; i < FILE_COUNT; i++)
        unlink(job.files[i]);
    rmdir(job.scratch);
    return out->ptx != NULL;
}

typedef ARRAY(const char *) word_list;

/* The user's flags, split at spaces. The words are in `arena`. */
static bool add_flags(word_list *words, struct arena *arena, const char *const *flags)
{
    for (; *flags; flags++) {
        char *copy = arena_text(arena, *flags, strlen(*flags)), *rest;
        if (!copy)
            return false;
        for (char *word = strtok_r(copy, " \t\n", &rest); word;
             word = strtok_r(NULL, " \t\n", &rest))
            if (!array_push(words, word))
                return false;
    }
    return true;
}

static bool has_flag(const word_list *words, const char *short_form, const char *long_form)
{
    for (size_t i = 0; i < words->count; i++)
        if (text_starts_with(words->items[i], short_form) ||
            text_starts_with(words->items[i], long_form))
            return true;
    return false;
}

/* PTX is enough, except that CUDA 12 cannot link separately compiled compute_90a. */
static bool add_target(word_list *words, const struct program_build *build, char *text, size_t size)
{
    enum { OLDEST = 75, HOPPER = 90 }; /* CUDA 13 knows nothing older */
    if (has_flag(words, "-arch", "--gpu-architecture") ||
        has_flag(words, "-gencode", "--generate-code"))
        return true;
    const bool is_specific = build->architecture == HOPPER && build->has_async_tensor;
    snprintf(text, size, "-arch=compute_%u%s", (unsigned)max_u64(OLDEST, build->architecture),
             is_specific ? "a" : "");
    return array_push(words, text) &&
           (!is_specific || !has_flag(words, "-rdc", "--relocatable-device-code") ||
            array_push(words, "-code=sm_90a,compute_90a"));
}

bool compile_program(const struct program_build *build, struct error *err)
{
    if (!file_exists(build->source))
        return fail(err, "there is no file called %s", build->source);
    if (strpbrk(build->source, "$`\"\\,\n") || *build->source == '-')
        return fail(err, "nvcc would misread the name %s; rename the file", build->source);
    char target[32];
    const char *const ours[] = {"-cudart", "shared", "-lineinfo",  "-L", build->driver_folder,
                                "-lcuda",  "-o",     build->output};
    struct arena arena = {0};
    word_list words = {0};
    bool ok = array_push(&words, "nvcc") && array_push(&words, build->source) &&
              add_flags(&words, &arena, build->flags) &&
              add_target(&words, build, target, sizeof target);
    for (size_t i = 0; ok && i < COUNT_OF(ours); i++)
        ok = array_push(&words, ours[i]);
    ok = (ok && array_push(&words, NULL)) || fail_memory(err);
    const struct job job = {.path = build->source, .home = ".", .err = err};
    const enum outcome outcome = ok ? run(&job, words.items, NULL) : FAILED;
    free(words.items);
    arena_free(&arena);
    if (outcome == ABSENT)
        return fail(
            err,
            "%s needs nvcc, which is not on the PATH; install the CUDA toolkit (it needs no "
            "GPU), or give a program that was built with `nvcc -cudart shared`",
            build->source);
    return outcome == WORKED;
}

void compiled_free(struct compiled *compiled)
{
    free(compiled->ptx);
    free(compiled->log);
}

uint32_t compiled_registers(const struct compiled *compiled, const char *kernel)
{
    static const char heading[] = "entry function '", count[] = ": Used ";
    for (const char *at = compiled->log; at && (at = strstr(at, heading));) {
        at += strlen(heading);
        const char *used = strstr(at, count);
        if (used && text_starts_with(at, kernel) && at[strlen(kernel)] == '\'')
            return (uint32_t)strtoul(used + strlen(count), NULL, 10);
    }
    return 0;
}
