/* Prints the ops that a PTX file's kernels are lowered to: list_ops FILE.ptx [KERNEL]. */
#include <stdio.h>
#include <stdlib.h>

#include "ptx/lower/lower.h"

static void list_routine(const struct ptx_program *program, const struct ptx_function *routine)
{
    for (size_t i = 0; i < routine->code.count; i++) {
        const struct ptx_instruction *in = &routine->code.items[i];
        if (in->opcode == PTX_LABEL)
            printf("L%u:\n", in->values[0].number);
        for (uint32_t index = in->first_op; index < in->first_op + in->op_count; index++) {
            const struct op *op = &program->ops.items[index];
            printf("%04x %s", op->pc, op_text(op).text);
            if (op->kind == OP_BRANCH && in->opcode == PTX_BRA)
                printf(" L%u", in->values[0].number);
            printf(" ; line %u %s\n", in->line, op_defect(op) ? op_defect(op) : "");
        }
    }
}

static bool list_kernel(const struct ptx_module *module, const struct ptx_function *kernel,
                        struct error *err)
{
    uint64_t *addresses = calloc(module->variables.count + 1, sizeof *addresses);
    struct ptx_program *program = addresses ? ptx_link(module, kernel, addresses, err) : NULL;
    const bool ok = program && ptx_lower(program, true, err);
    if (ok) {
        printf("kernel %s %u\n", kernel->name, program->registers);
        list_routine(program, &program->routines.items[0]);
    }
    ptx_program_free(program);
    free(addresses);
    return ok;
}

int main(int argc, char **argv)
{
    FILE *file = argc > 1 ? fopen(argv[1], "r") : NULL;
    char *text = NULL;
    size_t size = 0;
    struct error err = {.text = "usage: list_ops FILE.ptx [KERNEL]"};
    struct ptx_module *module =
        file && getdelim(&text, &size, '\0', file) > 0 ? ptx_parse(argv[1], text, &err) : NULL;
    bool ok = module != NULL;
    for (size_t i = 0; ok && i < module->functions.count; i++) {
        const struct ptx_function *kernel = &module->functions.items[i];
        if (kernel->is_kernel && kernel->code.count && (argc < 3 || strstr(kernel->name, argv[2])))
            ok = list_kernel(module, kernel, &err);
    }
    if (!ok)
        fprintf(stderr, "%s\n", err.text);
    ptx_module_free(module);
    free(text);
    if (file)
        fclose(file);
    return !ok;
}
