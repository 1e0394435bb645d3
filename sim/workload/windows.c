/* conv2d and pool2d, which slide a window over images that are stored with channels last. */
#include <inttypes.h>

#include "workload/operators.h"

enum { BLOCK = 256, TILE_PIXELS = 128 };

/* As workloads/window.cuh has it. */
struct shape {
    uint32_t height, width, channels, filters;
    uint32_t size, stride, padding;
    uint32_t out_height, out_width, pixels;
};

static uint64_t setup_tensor(struct setup *setup, const char *name, enum number_type type,
                             double count, struct fill fill)
{
    if (count > INT32_MAX)
        setup_fail(setup, "tensor %s would have %.0f elements; expected at most %d", name, count,
                   INT32_MAX);
    return setup_buffer(setup, name, type, setup->failed ? 0 : (uint64_t)count, fill);
}

struct images {
    struct shape shape;
    enum number_type type;
    uint64_t in, out;
    double bytes;
};

static struct images setup_images(struct setup *setup, uint64_t filters, uint64_t stride,
                                  uint64_t padding)
{
    struct shape s = {.height = (uint32_t)key_count(setup, "height"),
                      .width = (uint32_t)key_count(setup, "width"),
                      .channels = (uint32_t)key_count(setup, "channels"),
                      .filters = (uint32_t)filters,
                      .size = (uint32_t)key_count(setup, "size"),
                      .stride = (uint32_t)stride,
                      .padding = (uint32_t)padding};
    if (s.size > min_u64(s.height, s.width) + 2 * padding)
        setup_fail(setup, "a window of size %u does not fit an image of %u x %u with padding %u",
                   s.size, s.height, s.width, s.padding);
    s.out_height = (s.height + 2 * s.padding - s.size) / s.stride + 1;
    s.out_width = (s.width + 2 * s.padding - s.size) / s.stride + 1;
    const uint64_t batch = key_count(setup, "batch");
    s.pixels = (uint32_t)(batch * s.out_height * s.out_width);

    const double inputs = (double)batch * s.height * s.width * s.channels;
    const double outputs = (double)batch * s.out_height * s.out_width * s.filters;
    struct images images = {.shape = s, .type = key_type(setup, "dtype", NUMBER_FP16)};
    images.in = setup_tensor(setup, "in", images.type, inputs, RANDOM_FILL(-1, 1));
    images.out = setup_tensor(setup, "out", images.type, outputs, OUTPUT_FILL);
    images.bytes = (inputs + outputs) * (double)element_bytes(images.type);
    return images;
}

static void check_images(struct setup *setup, const char *reference, const struct shape *s,
                         bool is_max)
{
    setup_check(setup, reference,
                NUMBERS({"height", s->height}, {"width", s->width}, {"channels", s->channels},
                        {"filters", s->filters}, {"size", s->size}, {"stride", s->stride},
                        {"padding", s->padding}, {"out_height", s->out_height},
                        {"out_width", s->out_width}, {"max", is_max}));
}

static const struct conv_kernel {
    const char *name;
    unsigned tile_filters, shared;
} direct = {"direct", 0, 0}, implicit = {"implicit", 64, 0}, mma_64 = {"mma_64", 64, 48 << 10},
  mma_128 = {"mma_128", 128, 96 << 10};

static bool fits(const struct config *config, const struct conv_kernel *kernel)
{
    return kernel->shared + config->shared_reserved <= shared_capacity(config);
}

/* NULL if nothing stands in the way. */
static const char *mma_needs(const struct config *config, const struct images *images)
{
    if (images->type == NUMBER_FP32)
        return "dtype fp16 or bf16";
    if (!has_tensor_cores(config, images->type))
        return "Tensor Cores for this dtype";
    if (images->shape.channels % 8 || images->shape.filters % 8)
        return "channels and filters in multiples of 8";
    return fits(config, &mma_64) ? NULL : "48 KiB of shared memory";
}

static const struct conv_kernel *choose(struct setup *setup, const struct images *images)
{
    const struct config *config = setup->config;
    const struct shape *s = &images->shape;
    const char *needs = mma_needs(config, images);
    if (key_is(setup, "kernel", "direct"))
        return &direct;
    if (key_is(setup, "kernel", "mma") && needs)
        setup_fail(setup, "kernel=mma needs %s; kernel=implicit does not", needs);
    if (key_is(setup, "kernel", "implicit") || needs)
        return &implicit;
    /* The wide tile fetches less for each product, if it is full and there is one for every SM. */
    const bool is_full = round_up(s->filters, 128) == round_up(s->filters, 64);
    const uint64_t blocks = divide_up(s->pixels, TILE_PIXELS) * divide_up(s->filters, 128);
    return is_full && blocks >= config->sm_count && fits(config, &mma_128) ? &mma_128 : &mma_64;
}

static void set_up_conv2d(struct setup *setup)
{
    const uint64_t padding =
        key_given(setup, "padding") ? key_count(setup, "padding") : key_count(setup, "size") / 2;
    const struct images images =
        setup_images(setup, key_count(setup, "filters"), key_count(setup, "stride"), padding);
    const struct shape s = images.shape;
    const double count = (double)s.filters * s.size * s.size * s.channels;
    const uint64_t weights = setup_tensor(setup, "weights", images.type, count, RANDOM_FILL(-1, 1));
    const struct conv_kernel *kernel = choose(setup, &images);
    const struct kernel_name name = typed_name("conv2d", kernel->name, images.type);
    struct call call = {
        .kernel = name.text,
        .grid = {divide_up((uint64_t)s.pixels * s.filters, BLOCK)},
        .block = {BLOCK},
        .shared = kernel->shared,
        ARGUMENTS(INTEGER(images.in), INTEGER(weights), INTEGER(images.out), BY_VALUE(s))};
    if (kernel->tile_filters) {
        call.grid[0] = divide_up(s.pixels, TILE_PIXELS);
        call.grid[1] = divide_up(s.filters, kernel->tile_filters);
    }
    setup_launch(setup, "conv2d", &call);
    setup_work(setup, images.bytes + count * (double)element_bytes(images.type),
               2 * count * s.pixels, 0);
    check_images(setup, "conv2d", &s, false);
}

#define IMAGE_KEYS(side)                                          \
    COUNT_KEY("batch", "2", 1, 1 << 20, "Images."),               \
        COUNT_KEY("channels", "64", 1, 1 << 14, "Of the input."), \
        COUNT_KEY("height", side, 1, 1 << 16, "Of the input."),   \
        COUNT_KEY("width", side, 1, 1 << 16, "Of the input.")

const struct workload workload_conv2d = {
    "conv2d",
    "A forward convolution, with channels last.",
    set_up_conv2d,
    {IMAGE_KEYS("28"), COUNT_KEY("filters", "64", 1, 1 << 14, "Channels of the output."),
     COUNT_KEY("size", "3", 1, 64, "The side of each filter."),
     COUNT_KEY("stride", "1", 1, 64, "From one window to the next."),
     COUNT_KEY("padding", NULL, 0, 64, "Zeros on every side. By default size / 2."),
     DTYPE_KEY("fp16"),
     CHOICE_KEY("kernel", "auto", "auto direct implicit mma",
                "A thread for each output; an implicit GEMM; the same on Tensor Cores.")}};

static void set_up_pool2d(struct setup *setup)
{
    const uint64_t size = key_count(setup, "size"), padding = key_count(setup, "padding");
    if (padding > size / 2)
        setup_fail(setup,
                   "padding is %" PRIu64 "; expected at most half of size, which is %" PRIu64,
                   padding, size);
    const uint64_t stride = key_given(setup, "stride") ? key_count(setup, "stride") : size;
    const struct images images = setup_images(setup, key_count(setup, "channels"), stride, padding);
    const struct shape s = images.shape;
    const bool is_max = key_is(setup, "kernel", "max");
    const bool is_odd = numbers_bytes(images.type, s.channels) % WIDEST_ACCESS != 0;
    const uint64_t outputs = (uint64_t)s.pixels * s.channels;
    const uint64_t each = is_odd ? 1 : WIDEST_ACCESS / element_bytes(images.type);
    const struct kernel_name name =
        typed_name(is_max ? "pool2d_max" : "pool2d_average", is_odd ? "odd" : "", images.type);
    setup_launch(setup, "pool2d",
                 &(struct call){.kernel = name.text,
                                .grid = {divide_up(outputs, BLOCK * each)},
                                .block = {BLOCK},
                                ARGUMENTS(INTEGER(images.in), INTEGER(images.out), BY_VALUE(s))});
    setup_work(setup, images.bytes, (double)(outputs * size * size), 0);
    check_images(setup, "pool2d", &s, is_max);
}

const struct workload workload_pool2d = {
    "pool2d",
    "The largest or the average of each window, with channels last.",
    set_up_pool2d,
    {IMAGE_KEYS("112"), COUNT_KEY("size", "2", 1, 64, "The side of the window."),
     COUNT_KEY("stride", NULL, 1, 64, "From one window to the next. By default size."),
     COUNT_KEY("padding", "0", 0, 32, "On every side. An average counts it as zeros."),
     DTYPE_KEY("fp16"),
     CHOICE_KEY("kernel", "max", "max average", "What to take from each window.")}};
