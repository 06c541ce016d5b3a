/* What an x86 CPU and its operating system let us run (Intel SDM vol. 1, sections 14.3 and 15.2). */
#pragma once
#include <x86_identify.h>

/* The register state that the operating system must save, as bits of XCR0. */
enum { NO_STATE = 0, YMM_STATE = 0x06, ZMM_STATE = 0xe6 };

/* Linux's name, where CPUID reports it, and the state it needs. */
#define X86_FEATURES(X)                     \
    X(sse2, leaf1.edx, 26, NO_STATE)        \
    X(ssse3, leaf1.ecx, 9, NO_STATE)        \
    X(sse4_1, leaf1.ecx, 19, NO_STATE)      \
    X(sse4_2, leaf1.ecx, 20, NO_STATE)      \
    X(movbe, leaf1.ecx, 22, NO_STATE)       \
    X(popcnt, leaf1.ecx, 23, NO_STATE)      \
    X(avx, leaf1.ecx, 28, YMM_STATE)        \
    X(bmi1, leaf7.ebx, 3, NO_STATE)         \
    X(avx2, leaf7.ebx, 5, YMM_STATE)        \
    X(bmi2, leaf7.ebx, 8, NO_STATE)         \
    X(avx512f, leaf7.ebx, 16, ZMM_STATE)    \
    X(avx512dq, leaf7.ebx, 17, ZMM_STATE)   \
    X(adx, leaf7.ebx, 19, NO_STATE)         \
    X(avx512ifma, leaf7.ebx, 21, ZMM_STATE) \
    X(avx512cd, leaf7.ebx, 28, ZMM_STATE)   \
    X(avx512bw, leaf7.ebx, 30, ZMM_STATE)   \
    X(avx512vl, leaf7.ebx, 31, ZMM_STATE)   \
    X(avx512vbmi, leaf7.ecx, 1, ZMM_STATE)  \
    X(avx512_vbmi2, leaf7.ecx, 6, ZMM_STATE)

#define X86_FEATURE_INDEX(name, word, bit, state) X86_INDEX_##name,
enum { X86_FEATURES(X86_FEATURE_INDEX) X86_FEATURE_COUNT };
#define X86_FEATURE(name) (UINT32_C(1) << X86_INDEX_##name)
_Static_assert(X86_FEATURE_COUNT <= 32, "the feature set is one 32-bit word");

struct x86_cpu {
    uint32_t features;
    uint32_t signature;
    union {
        uint32_t words[3];
        char text[12];
    } vendor;
};

static inline struct x86_cpu x86_detect(void) {
    const struct cpuid_leaf leaf0 = cpuid(0), leaf1 = cpuid(1);
    /* Intel answers a leaf beyond its last with another leaf's bits. */
    const struct cpuid_leaf leaf7 = leaf0.eax >= 7 ? cpuid(7) : (struct cpuid_leaf){0};
    const uint32_t osxsave = UINT32_C(1) << 27;
    const uint32_t saved_state = leaf1.ecx & osxsave ? xcr0() : 0;
    struct x86_cpu cpu = {.signature = leaf1.eax, .vendor.words = {leaf0.ebx, leaf0.edx, leaf0.ecx}};
#define X86_TEST_FEATURE(name, word, bit, state) \
    if ((word >> bit & 1) && (saved_state & state) == state) cpu.features |= X86_FEATURE(name);
    X86_FEATURES(X86_TEST_FEATURE)
    return cpu;
}
