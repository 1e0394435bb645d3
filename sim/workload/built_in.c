/* Takes single kernels out of the built-in PTX, as workloads/generate lays it out. */
#include "workload/built_in.h"

#include <stdlib.h>

#include "base/bytes.h"
#include "workload/setup.h"

#define ENTRY "\n.visible .entry "

static const struct built_in_file *find_file(const char *name)
{
    const struct built_in_file *file = built_in_files;
    while (file->name && strcmp(file->name, name) != 0)
        file++;
    return file->name ? file : NULL;
}

uint32_t built_in_registers(const char *file, const char *kernel)
{
    char heading[256];
    snprintf(heading, sizeof heading, "\n// registers %s ", kernel);
    const struct built_in_file *found = find_file(file);
    const char *line = found ? strstr(found->ptx, heading) : NULL;
    return line ? (uint32_t)strtoul(line + strlen(heading), NULL, 10) : 0;
}

/* Leaving the other kernels out keeps traces small and start-up quick. */
static void extract(const char *ptx, const char *kernel, struct bytes *out)
{
    for (const char *entry; (entry = strstr(ptx, ENTRY));) {
        const char *name = entry + strlen(ENTRY), *next = strstr(name, "\n// end\n");
        const char *end = next ? next : name + strlen(name);
        bool wanted = strncmp(name, kernel, strlen(kernel)) == 0 && name[strlen(kernel)] == '(';
        put_bytes(out, ptx, (size_t)((wanted ? end : entry) - ptx));
        ptx = end;
    }
    put_bytes(out, ptx, strlen(ptx) + 1);
}

void setup_launch(struct setup *setup, const char *file, const struct call *call)
{
    struct call counted = *call;
    counted.registers = built_in_registers(file, call->kernel);
    const struct built_in_file *found = find_file(file);
    if (!found || !counted.registers)
        setup_fail(setup, "workloads/ptx/%s.ptx has no kernel %s", file, call->kernel);
    if (!found || setup->failed)
        return;

    const struct plan *plan = setup->plan;
    for (size_t i = 0; i < plan->launches.count; i++) {
        if (strcmp(plan->launches.items[i].kernel, call->kernel) == 0) {
            setup_call(setup, plan->launches.items[i].module, &counted);
            return;
        }
    }
    char name[128];
    snprintf(name, sizeof name, "%s.ptx", file);
    struct bytes ptx = {0};
    extract(found->ptx, call->kernel, &ptx);
    setup->failed = ptx.failed && !fail_memory(setup->err);
    setup_call(setup, setup_module(setup, name, (const char *)ptx.items, found->cuda), &counted);
    bytes_free(&ptx);
}
