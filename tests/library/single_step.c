/* Records the registers before each instruction of one x86-64 call, for x86_steps.py. */
#include <stdint.h>

/* Linux's order in a signal's context: r8 to r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip. */
struct registers {
    uint64_t words[17];
};

struct context {
    uint64_t header[5];
    struct registers registers;
    uint64_t flags;
};

struct action {
    void (*handler)(int, void *, struct context *);
    uint64_t blocked[16], flags, restorer;
};

int sigaction(int signal, const struct action *action, struct action *old);

enum { SIGTRAP = 5, SA_SIGINFO = 4, TRAP_FLAG = 0x100 };

static struct registers *volatile next, *volatile end;
static volatile uint64_t entry, entry_stack;

static void trapped(int signal, void *information, struct context *context) {
    const uint64_t rsp = context->registers.words[15], rip = context->registers.words[16];
    if (!entry_stack && rip == entry) entry_stack = rsp;
    if (!entry_stack) return;
    if (rsp > entry_stack || next == end) context->flags &= ~TRAP_FLAG;
    else *next++ = context->registers;
}

/* Returns the number of steps. */
uint64_t trace(void (*routine)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t), const uint64_t *words,
               struct registers *steps, uint64_t most) {
    static const struct action action = {trapped, .flags = SA_SIGINFO};
    struct action old;
    next = steps, end = steps + most, entry = (uint64_t)routine, entry_stack = 0;
    sigaction(SIGTRAP, &action, &old);
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | TRAP_FLAG);
    routine(words[0], words[1], words[2], words[3], words[4], words[5]);
    sigaction(SIGTRAP, &old, 0);
    return next - steps;
}
