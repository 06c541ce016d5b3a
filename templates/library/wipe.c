/* Whole functions of assembly, since C cannot say where a frame starts or what lies in a register. */
#include <wipe.h>

#define NAKED __attribute__((naked))

#if defined(__x86_64__)
/* From the top down, as guard pages need. The stack pointer moves first, so that tools see a frame. */
#define WIPE_STACK(store_64_bytes)                                             \
    "mov %rsp, %rax; .cfi_def_cfa_register %rax\n"                             \
    "sub %rdi, %rsp; and $-64, %rsp; lea -64(%rax), %rcx\n"                    \
    "1:" store_64_bytes "; sub $64, %rcx; cmp %rsp, %rcx; jae 1b\n"            \
    "mov %rax, %rsp; .cfi_def_cfa_register %rsp\n"                             \
    ".irp r, eax, ecx, edx, esi, edi, r8d, r9d, r10d, r11d; xor %\\r, %\\r; .endr; ret"
#define LOW_16 "0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15"
#define HIGH_16 "16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31"
/* A write to xmm under VEX or EVEX clears the whole register. */
#define CLEAR_LOW_16 "vzeroupper; .irp n, " LOW_16 "; vpxor %xmm\\n, %xmm\\n, %xmm\\n; .endr\n"
/* Never zmm, which lowers the clock of some CPUs. */
#define STORE_YMM "vmovups %ymm0, 32(%rcx); vmovups %ymm0, (%rcx)"

NAKED void forge25519_wipe_portable(size_t) {
    __asm__(".irp n, " LOW_16 "; pxor %xmm\\n, %xmm\\n; .endr\n"
            WIPE_STACK(".irp n, 48, 32, 16, 0; movups %xmm0, \\n(%rcx); .endr"));
}

NAKED void forge25519_wipe_avx2(size_t) {
    __asm__(CLEAR_LOW_16 WIPE_STACK(STORE_YMM));
}

NAKED void forge25519_wipe_avx512(size_t) {
    __asm__(CLEAR_LOW_16 ".irp n, " HIGH_16 "; vpxord %xmm\\n, %xmm\\n, %xmm\\n; .endr\n"
            ".irp n, 0, 1, 2, 3, 4, 5, 6, 7; kxorw %k\\n, %k\\n, %k\\n; .endr\n"
            WIPE_STACK(STORE_YMM));
}
#else
/* A function that used v8 to v15 has reloaded their low halves, which clears the high ones. */
NAKED void forge25519_wipe_portable(size_t) {
    __asm__(".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31\n"
            "movi v\\n\\().2d, #0\n.endr\n"
            "mov x1, sp\n.cfi_def_cfa_register x1\n"
            "1: stp q0, q0, [sp, #-32]!\nsubs x0, x0, #32\nb.gt 1b\n"
            "mov sp, x1\n.cfi_def_cfa_register sp\n"
            ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17\nmov x\\n, #0\n.endr\nret");
}

__attribute__((alias("forge25519_wipe_portable"))) wipe_routine forge25519_wipe_armv8;
#endif
