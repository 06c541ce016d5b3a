/* Hands the C library's own CPU detection to cpu.py. */
#if defined(__x86_64__)
#include <x86_cpu.h>

#define NAME_AND_SPACE(name, word, bit, state) #name " "
const char feature_names[] = X86_FEATURES(NAME_AND_SPACE);

void detect(struct x86_cpu *cpu) { *cpu = x86_detect(); }

void read_brand(struct cpuid_leaf text[3]) {
    for (uint32_t part = 0; part < 3; part++) text[part] = cpuid(0x80000002 + part);
}
#elif defined(__aarch64__)
#include <arm_cpu.h>

void detect(struct arm_cpu *cpu) { *cpu = arm_detect(); }
#endif
