/* What this process has in memory, as the kernel counts it. */
#include <stdio.h>
#include <string.h>

/* The kilobytes on the line of a /proc file that starts with `field`. */
static inline long kilobytes(const char *file, const char *field) {
    char line[256];
    long found = -1;
    FILE *lines = fopen(file, "r");
    while (lines && fgets(line, sizeof line, lines))
        if (!strncmp(line, field, strlen(field))) sscanf(line + strlen(field), "%ld", &found);
    if (lines) fclose(lines);
    return found;
}
