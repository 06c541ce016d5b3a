/* String comparison, without libc. */
#pragma once
#include <stdbool.h>

static inline bool same_text(const char *a, const char *b) {
    while (*a && *a == *b) a++, b++;
    return *a == *b;
}
