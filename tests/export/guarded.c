/* guarded LIBRARY plain|hostile: calls the routine that each line of input names, and prints its result.
 *
 * A line is `SYMBOL OUTPUT_BYTES RETURNS ARGUMENT...`; an argument is `w` and a word, or `a` and an array's
 * bytes, in hexadecimal. Every call has markers in the registers that must be kept. `hostile` repeats it with
 * the arrays against unmapped pages, unaligned, and overlapping, and exits with 1 if a result differs. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { ARGUMENTS = 4, MARKERS = 28, PAGE = 65536, LARGEST = 512 };

#if WINDOWS_ABI
#define ABI __attribute__((ms_abi))
#define WORDS "rbx, rbp, r12, r13, r14, r15, rsi, rdi"
#define VECTORS "xmm6, xmm7, xmm8, xmm9, xmm10, xmm11, xmm12, xmm13, xmm14, xmm15"
#else
#define ABI
#define WORDS "rbx, rbp, r12, r13, r14, r15"
#define VECTORS ""
#endif

void *routine;
uint64_t markers[MARKERS];

/* Swaps the markers with the registers that must be kept, calls the routine, and swaps again. */
ABI uint64_t call_marked(uint64_t, uint64_t, uint64_t, uint64_t);
__asm__(".pushsection .text\n"
        ".macro swap_markers\n"
        "    .set at, 0\n"
#ifdef __x86_64__
        "    .irp kept, " WORDS "\n"
        "        xchg %\\kept, markers+at(%rip)\n"
        "        .set at, at + 8\n"
        "    .endr\n"
        "    .irp kept, " VECTORS "\n"
        "        .ifnb \\kept\n"
        "            movups markers+at(%rip), %xmm5; movups %\\kept, markers+at(%rip); movaps %xmm5, %\\kept\n"
        "            .set at, at + 16\n"
        "        .endif\n"
        "    .endr\n"
        ".endm\n"
        "call_marked: sub $40, %rsp; swap_markers; call *routine(%rip); swap_markers; add $40, %rsp; ret\n"
#else
        "    adrp x9, markers; add x9, x9, :lo12:markers\n"
        "    .irp kept, x18, x19, x20, x21, x22, x23, x24, x25, x26, x27, x28, x29, "
        "d8, d9, d10, d11, d12, d13, d14, d15\n"
        "        ldr x10, [x9, #at]; str \\kept, [x9, #at]; str x10, [sp, #8]; ldr \\kept, [sp, #8]\n"
        "        .set at, at + 8\n"
        "    .endr\n"
        ".endm\n"
        ".p2align 2\n"
        "call_marked: str x30, [sp, #-16]!; swap_markers\n"
        "    adrp x9, routine; ldr x9, [x9, :lo12:routine]; blr x9\n"
        "    swap_markers; ldr x30, [sp], #16; ret\n"
#endif
        ".popsection");

struct argument {
    int is_array;
    size_t size;
    uint64_t word;
    uint8_t bytes[LARGEST];
};

struct result {
    uint64_t returned;
    uint8_t bytes[LARGEST];
};

static const char *symbol;
static int returns;
static struct argument arguments[ARGUMENTS]; /* the output comes first */
static uint8_t *pages[ARGUMENTS];            /* each between two unmapped ones */

static void fail(const char *what) {
    printf("%s: %s\n", symbol, what);
    exit(1);
}

static uint64_t marker(int n) { return 0x9e3779b97f4a7c15u * (uint64_t)(n + 1); }

/* Each array lies `offset` into its page, or at its end if that is negative.
 * Unless `over` is 0, the output starts `shift` bytes after that input. */
static struct result call(int offset, int over, int shift) {
    uint64_t words[ARGUMENTS];
    for (int n = 0; n < ARGUMENTS; n++) {
        const struct argument *each = &arguments[n];
        uint8_t *place = pages[n] + (offset < 0 ? PAGE - each->size : (size_t)offset);
        mprotect(pages[n], PAGE, PROT_READ | PROT_WRITE);
        memcpy(place, each->bytes, each->size);
        if (n != over) mprotect(pages[n], PAGE, PROT_READ);
        words[n] = each->is_array ? (uintptr_t)place : each->word;
    }
    words[0] = words[over] + shift;
    for (int n = 0; n < MARKERS; n++) markers[n] = marker(n);
    struct result result = {call_marked(words[0], words[1], words[2], words[3]), {0}};
    for (int n = 0; n < MARKERS; n++)
        if (markers[n] != marker(n)) fail("a register that must be kept was changed");
    memcpy(result.bytes, (void *)words[0], arguments[0].size);
    result.returned *= returns;
    return result;
}

static void compare(const struct result *expected, struct result found, const char *what) {
    if (memcmp(expected, &found, sizeof found)) fail(what);
}

static void parse(char *line) {
    memset(arguments, 0, sizeof arguments);
    symbol = strtok(line, " ");
    arguments[0] = (struct argument){.is_array = 1, .size = atoi(strtok(NULL, " "))};
    returns = atoi(strtok(NULL, " \n"));
    char *text;
    for (struct argument *each = arguments + 1; (text = strtok(NULL, " \n")); each++) {
        each->is_array = *text++ == 'a';
        each->word = strtoull(text, NULL, 16);
        for (; each->is_array && *text; text += 2) sscanf(text, "%2hhx", &each->bytes[each->size++]);
    }
}

int main(int count, char **words) {
    void *library = count == 3 ? dlopen(words[1], RTLD_NOW) : NULL;
    if (!library) return 2;
    for (int n = 0; n < ARGUMENTS; n++)
        pages[n] = (uint8_t *)mmap(NULL, 3 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + PAGE;
    for (char line[4096]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        parse(line);
        if (!(routine = dlsym(library, symbol))) fail("not found");
        const struct result result = call(LARGEST, 0, 0);
        if (!strcmp(words[2], "hostile")) {
            compare(&result, call(0, 0, 0), "differs at the start of a page");
            compare(&result, call(-1, 0, 0), "differs at the end of a page");
            compare(&result, call(1, 0, 0), "differs when unaligned");
            for (int over = 1; over < ARGUMENTS; over++)
                for (int shift = -8; arguments[over].is_array && shift <= 8; shift += 8)
                    compare(&result, call(LARGEST, over, shift), "differs when the output overlaps an input");
        }
        printf("%s %llx ", symbol, (unsigned long long)result.returned);
        for (size_t n = 0; n < arguments[0].size; n++) printf("%02x", result.bytes[n]);
        printf("\n");
    }
}
