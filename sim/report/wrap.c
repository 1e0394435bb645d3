#include "report/wrap.h"

#include <string.h>

void print_wrapped(FILE *out, const char *text, int indent)
{
    const size_t width = (size_t)(80 - indent);
    while (*text) {
        size_t length = strlen(text);
        if (length > width) {
            const char *space = memrchr(text, ' ', width + 1);
            length = space ? (size_t)(space - text) : strcspn(text, " ");
        }
        fprintf(out, "%*s%.*s\n", indent, "", (int)length, text);
        text += length + strspn(text + length, " ");
    }
}
