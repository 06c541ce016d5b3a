/* Uses the Arm build of the library and of the harnesses, for test_arm_library.py.
 *
 *     host dispatch [NAME]...   the model, engine and X25519(9, 9) at first and after forcing each name
 *     host probe                MIDR, its implementer and its part number
 *     host race                 how often the race called a routine, and whether the clock moved
 *     host peer                 AWS-LC's X25519(9, 9)
 *
 * With NO_MIDR defined, the kernel seems not to emulate the ID registers. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <forge25519.h>

void detect(uint32_t cpu[3]);
void race(uint64_t *lanes, size_t count, size_t rounds, int counter, int64_t *ticks);
void dependent_additions(uint64_t links);
int X25519(uint8_t shared[32], const uint8_t secret[32], const uint8_t peer[32]);

#ifdef NO_MIDR
unsigned long getauxval(unsigned long type) { return ~(1ul << 11); }
#endif

static uint64_t calls;

static void counted(uint64_t links) {
    calls++;
    dependent_additions(links);
}

static void exchange(typeof(X25519) *x25519) {
    uint8_t nine[32] = {9}, zero[32] = {0}, shared[32];
    printf("%d ", x25519(shared, nine, zero));
    printf("%d ", x25519(shared, nine, nine));
    for (int n = 0; n < 32; n++) printf("%02x", shared[n]);
    printf("\n");
}

int main(int count, char **arguments) {
    if (!strcmp(arguments[1], "dispatch")) {
        for (int n = 1; n < count; n++) {
            if (n > 1 && !forge25519_force(*arguments[n] ? arguments[n] : NULL)) printf("refused ");
            printf("%s %s ", forge25519_model(), forge25519_engine());
            exchange(forge25519_x25519);
        }
    } else if (!strcmp(arguments[1], "probe")) {
        uint32_t cpu[3];
        detect(cpu);
        printf("%u %u %u\n", cpu[0], cpu[1], cpu[2]);
    } else if (!strcmp(arguments[1], "race")) {
        uint64_t row[4] = {1 << 20}, first = (uint64_t)row;
        uint64_t lane[] = {(uint64_t)counted, first, first + sizeof row, first, 1, 2};
        int64_t ticks[3];
        race(lane, 1, 3, -1, ticks);
        printf("%lu %d\n", calls, ticks[0] > 0 && ticks[1] > 0 && ticks[2] > 0);
    } else {
        exchange(X25519);
    }
}
