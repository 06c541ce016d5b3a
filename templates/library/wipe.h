/* Clears what a call that handled secrets has left behind. */
#pragma once
#include <stddef.h>

/* Zeroes `size` bytes of the stack below the caller's frame, and every register that a call may change,
 * at one width of vector. Call it when the function that held the secrets has returned. */
typedef void wipe_routine(size_t size);
__attribute__((visibility("hidden"))) wipe_routine forge25519_wipe_portable, forge25519_wipe_avx2,
    forge25519_wipe_avx512, forge25519_wipe_armv8;
