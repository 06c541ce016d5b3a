/* caller K U N: runs N rounds of RFC 7748's iteration from hexadecimal K and U, and prints the result.
 * Exits with 1 if a call changes a register that it must keep. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MARKERS = 20 }; /* x18 to x29, then d8 to d15 */

/* Calls curve25519_x25519 with the markers in their registers, and stores what those hold afterwards. */
void call_marked(uint8_t *result, const uint8_t *k, const uint8_t *u, uint64_t markers[MARKERS]);
__asm__(".pushsection .text\n"
        ".macro kept move, base\n"
        "    .set offset, 0\n"
        "    .irp register, x18, x19, x20, x21, x22, x23, x24, x25, x26, x27, x28, x29, "
        "d8, d9, d10, d11, d12, d13, d14, d15\n"
        "        \\move \\register, [\\base, #offset]\n"
        "        .set offset, offset + 8\n"
        "    .endr\n"
        ".endm\n"
        ".p2align 2\n"
        "call_marked:\n"
        "    sub sp, sp, #176\n"
        "    stp x3, x30, [sp, #160]\n"
        "    kept str, sp\n"
        "    kept ldr, x3\n"
        "    bl curve25519_x25519\n"
        "    ldp x3, x30, [sp, #160]\n"
        "    kept str, x3\n"
        "    kept ldr, sp\n"
        "    add sp, sp, #176\n"
        "    ret\n"
        ".popsection");

static uint64_t marker(int n) { return 0x9e3779b97f4a7c15u * (uint64_t)(n + 1); }

int main(int count, char **arguments) {
    uint8_t k[32], u[32], result[32];
    if (count != 4) return 2;
    for (int n = 0; n < 32; n++) {
        sscanf(arguments[1] + 2 * n, "%2hhx", &k[n]);
        sscanf(arguments[2] + 2 * n, "%2hhx", &u[n]);
    }
    for (int rounds = atoi(arguments[3]); rounds > 0; rounds--) {
        uint64_t markers[MARKERS];
        for (int n = 0; n < MARKERS; n++) markers[n] = marker(n);
        call_marked(result, k, u, markers);
        for (int n = 0; n < MARKERS; n++) {
            if (markers[n] != marker(n)) {
                printf("%c%d was changed\n", n < 12 ? 'x' : 'd', n < 12 ? n + 18 : n - 4);
                return 1;
            }
        }
        memcpy(u, k, 32);
        memcpy(k, result, 32);
    }
    for (int n = 0; n < 32; n++) printf("%02x", k[n]);
    printf("\n");
}
