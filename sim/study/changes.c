#include "study/changes.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "base/units.h"
#include "config/settings.h"

/* What a run must have for a change to be worth trying. */
enum {
    GPU = 1,
    CPU = 2,
    TENSOR_CORES = 4,
    SHARED_MEMORY = 8,
    NO_SHARED_MEMORY = 16,
    NVLINK = 32,
    PCIE = 64,
    NETWORK = 128,
    LLM = 256,
};

#define WARP_SLOTS "sm.max_warps sm.max_blocks sm.registers"

/* A clock takes its voltage curve along, or the power limit would undo the change. */
static const struct change changes[] = {
    {"sms", "twice the SMs", GPU, "sm.count", ""},
    {"clock", "twice the SM clock", GPU, "sm.clock power.clock power.knee_clock", ""},
    {"tensor_cores", "twice the Tensor Cores", TENSOR_CORES, "tensor.units", ""},
    {"math_lanes", "twice the arithmetic lanes", GPU,
     "fp32.lanes fp16.lanes fp64.lanes int.lanes sfu.lanes", ""},
    {"math_latency", "half the arithmetic latency", GPU, "",
     "fp32.latency fp16.latency fp64.latency int.latency sfu.latency"},
    {"occupancy", "twice the occupancy limits", NO_SHARED_MEMORY, WARP_SLOTS, ""},
    {"occupancy", "twice the occupancy limits", SHARED_MEMORY, WARP_SLOTS " shared.size l1.size",
     ""},
    {"cores", "twice the cores", CPU, "cpu.cores", ""},
    {"clock", "twice the clock", CPU, "cpu.clock power.clock power.knee_clock", ""},
    {"width", "twice the issue width", CPU, "cpu.width cpu.alus cpu.load_ports cpu.store_ports",
     ""},
    {"simd_units", "twice the SIMD units", CPU, "simd.units", ""},
    {"window", "twice the reorder buffer", CPU, "cpu.rob cpu.load_queue cpu.store_queue", ""},
    {"misses", "twice the misses in flight", CPU,
     "l1.miss_entries l2.miss_entries l2.prefetch_entries l2.prefetch_distance", ""},
    {"branch_penalty", "half the branch penalty", CPU, "", "branch.penalty"},
    {"l1_size", "twice the L1", 0, "l1.size", ""},
    {"l1_latency", "half the L1 latency", GPU, "", "l1.latency shared.latency"},
    {"l1_latency", "half the L1 latency", CPU, "", "l1.latency"},
    {"l2_size", "twice the L2", 0, "l2.size", ""},
    {"l2_bandwidth", "twice the L2 bandwidth", GPU,
     "l2.clock l2.link_bandwidth die.link_bandwidth noc.request_width noc.reply_width", ""},
    {"l2_latency", "half the L2 latency", GPU, "",
     "l2.latency noc.latency l2.link_latency die.link_latency"},
    {"l2_latency", "half the L2 latency", CPU, "", "l2.latency"},
    {"l3_size", "twice the L3", CPU, "l3.size", ""},
    {"l3_latency", "half the L3 latency", CPU, "", "l3.latency"},
    {"hbm_bandwidth", "twice the HBM bandwidth", GPU, "hbm.bandwidth hbm.channels", ""},
    {"hbm_latency", "half the HBM latency", GPU, "", "hbm.latency hbm.t_cl hbm.t_rcd hbm.t_rp"},
    {"hbm_bandwidth", "twice the DDR bandwidth", CPU, "hbm.bandwidth hbm.channels", ""},
    {"hbm_latency", "half the DDR latency", CPU, "", "hbm.latency hbm.t_cl hbm.t_rcd hbm.t_rp"},
    {"power_limit", "twice the power limit", 0, "power.limit", ""},
    {"dispatch", "twice the rate of starting blocks", GPU, "dispatch.rate", "dispatch.turnaround"},
    {"launch_cost", "half the launch cost", GPU, "",
     "launch.stream launch.graph nccl.launch framework.launch"},
    {"launch_cost", "half the launch cost", CPU, "", "launch.call launch.team"},
    {"host_time", "half the host's time between steps", LLM, "",
     "framework.prefill framework.decode framework.train"},
    {"nvlink_bandwidth", "twice the NVLink bandwidth", NVLINK, "nvlink.bandwidth", ""},
    {"nvlink_latency", "half the NVLink latency", NVLINK, "", "nvlink.latency"},
    {"pcie_bandwidth", "twice the PCIe bandwidth", PCIE, "pcie.bandwidth pcie.host_bandwidth", ""},
    {"pcie_latency", "half the PCIe latency", PCIE, "", "pcie.peer_latency"},
    {"network_bandwidth", "twice the network bandwidth", NETWORK, "network.bandwidth", ""},
    {"network_latency", "half the network latency", NETWORK, "", "network.latency network.post"},
};

static unsigned parts_of(const struct result *run)
{
    const struct config *config = run->config;
    if (config_is_cpu(config))
        return CPU;
    bool uses_shared = false;
    for (size_t i = 0; i < run->kernels.count; i++)
        uses_shared |= run->kernels.items[i].kernel.launch.shared_bytes > 0;
    unsigned parts = GPU | (uses_shared ? SHARED_MEMORY : NO_SHARED_MEMORY);
    parts |= config->tensor_units ? TENSOR_CORES : 0;
    parts |= run->llm.tokens > 0 ? LLM : 0;
    parts |= run->cluster.nodes > 1 ? NETWORK : 0;
    if (run->cluster.gpus > run->cluster.nodes)
        parts |= strcmp(config->nvlink_topology, "none") == 0 ? PCIE : NVLINK;
    return parts;
}

size_t changes_for(const struct result *baseline, const struct change *found[MAX_VARIANTS])
{
    const unsigned parts = parts_of(baseline);
    size_t count = 0;
    for (const struct change *change = changes; change < changes + COUNT_OF(changes); change++)
        if (!(change->needs & ~parts) && count < MAX_VARIANTS)
            found[count++] = change;
    return count;
}

static struct quantity value_of(const struct config *config, enum param_id id)
{
    const void *field = (const char *)config + params[id].offset;
    if (params[id].type == P_CYCLES)
        return (struct quantity){*(const uint32_t *)field, DIM_CYCLES};
    if (params[id].type == P_TIME)
        return (struct quantity){(double)*(const sim_time *)field / FS_PER_SECOND, DIM_SECONDS};
    struct quantity value = {0};
    struct error never; /* the config has parsed it once */
    (void)quantity_parse(config->settings[id].text, &value, &never);
    return value;
}

static void write_key(enum param_id id, struct quantity value, char text[CHANGED_TEXT])
{
    const struct quantity_text exact = quantity_exact(value);
    size_t used = (size_t)snprintf(text, CHANGED_TEXT, "%s=", params[id].key);
    for (const char *at = exact.text; *at && used + 1 < CHANGED_TEXT; at++)
        if (*at != ' ') /* so that a shell needs no quotes */
            text[used++] = *at;
    text[used] = '\0';
}

static void scale(const struct config *config, const char *names, double factor,
                  struct changed_keys *keys)
{
    for (size_t length; (length = strcspn(names, " ")); names += length + (names[length] == ' ')) {
        char key[CHANGED_TEXT];
        snprintf(key, sizeof key, "%.*s", (int)length, names);
        enum param_id id;
        struct error err;
        const bool exists = param_find(key, &id, &err);
        assert(exists && keys->count < MAX_CHANGED_KEYS);
        if (!exists)
            continue;
        struct quantity value = value_of(config, id);
        value.value *= factor;
        if (value.dimension == DIM_CYCLES)
            value.value = ceil(value.value);
        /* A delay stops at its least, which a user's own config may have reached. */
        if (factor > 1 || value.value >= quantity_or_nan(params[id].least))
            write_key(id, value, keys->texts[keys->count++]);
    }
}

void change_keys(const struct change *change, const struct result *baseline,
                 struct changed_keys *keys)
{
    keys->count = 0;
    scale(baseline->config, change->doubled, 2, keys);
    scale(baseline->config, change->halved, 0.5, keys);
}

bool pin_delay(const struct config *config, enum param_id id, char text[CHANGED_TEXT])
{
    if ((params[id].type != P_CYCLES && params[id].type != P_TIME) || !param_applies(config, id))
        return false;
    struct quantity written = {0};
    struct error never;
    const struct quantity value = value_of(config, id);
    if (!quantity_parse(config->settings[id].text, &written, &never) ||
        written.dimension == value.dimension)
        return false;
    write_key(id, value, text);
    return true;
}
