/* Which Arm core this is. Every kernel needs only Armv8.0, so the answer decides speed alone. */
#pragma once
#include <stdint.h>

unsigned long getauxval(unsigned long type);

enum { HARDWARE_CAPABILITIES = 16 }; /* AT_HWCAP */
enum { EMULATES_ID_REGISTERS = 1 << 11, ARM_FEATURE_sha512 = 1 << 21 }; /* HWCAP_CPUID, HWCAP_SHA512 */

struct arm_cpu {
    uint32_t midr; /* 0 if it cannot be read; no core has implementer 0 */
    uint32_t implementer, part;
};

static inline struct arm_cpu arm_detect(void) {
    uint64_t midr = 0;
    /* The instruction faults unless the kernel emulates it; volatile keeps it behind that test. */
    if (getauxval(HARDWARE_CAPABILITIES) & EMULATES_ID_REGISTERS)
        __asm__ volatile("mrs %0, midr_el1" : "=r"(midr));
    return (struct arm_cpu){(uint32_t)midr, midr >> 24 & 0xff, midr >> 4 & 0xfff};
}
