/* Runs recorded calls of the library from several threads at once, for test_against_aws_lc.py.
 *
 *     replay FILE THREADS [NAME]...
 *
 * Every thread runs every case, and forces the next NAME before each. Each buffer touches an unmapped page
 * with its end, or with its start for every other case. Prints the choice and the number of right answers. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <forge25519.h>

enum { VALUE, INPUT, OUTPUT, MESSAGES };
enum { SLOT = 1 << 16, SLOTS = 80, MOST_THREADS = 8 };

static uint64_t *first_word, *end_of_words;
static char **names;
static int name_count;
static pthread_barrier_t start;

struct player {
    const uint64_t *next;
    uint8_t *slots;
    size_t slots_used, number;
};

static void *guarded(struct player *player, size_t size) {
    if (size > SLOT || player->slots_used == SLOTS) abort();
    return player->slots + SLOT * (2 * player->slots_used++ + 1) + (player->number % 2 ? 0 : SLOT - size);
}

/* A kind and a size, then the contents in whole words. */
static void *read_argument(struct player *player) {
    const uint64_t kind = *player->next++, size = *player->next++;
    if (kind == VALUE) return (void *)size;
    if (kind == MESSAGES) {
        void **pointers = guarded(player, size * sizeof(void *));
        for (size_t i = 0; i < size; i++) pointers[i] = read_argument(player);
        return pointers;
    }
    const void *contents = player->next;
    player->next += (size + 7) / 8;
    void *buffer = guarded(player, size);
    return kind == INPUT ? memcpy(buffer, contents, size) : memset(buffer, 0xa5, size);
}

/* In the order of forge25519.h; -1 if there is no result. */
static int call(uint64_t which, void *a[6]) {
    switch (which) {
    case 0: return forge25519_x25519(a[0], a[1], a[2]);
    case 1: return forge25519_x25519_base(a[0], a[1]), -1;
    case 2: return forge25519_ed25519_keypair(a[0], a[1], a[2]), -1;
    case 3: return forge25519_ed25519_sign(a[0], a[1], (size_t)a[2], a[3]), -1;
    case 4: return forge25519_ed25519_verify(a[0], (size_t)a[1], a[2], a[3]);
    case 5: return forge25519_x25519_batch(a[0], a[1], a[2], (size_t)a[3]);
    case 6: return forge25519_x25519_base_batch(a[0], a[1], (size_t)a[2]), -1;
    case 7: return forge25519_ed25519_sign_batch(a[0], a[1], a[2], a[3], (size_t)a[4]), -1;
    default: return forge25519_ed25519_verify_batch(a[0], a[1], a[2], a[3], a[4], (size_t)a[5]);
    }
}

/* The call's number, its result and the count of its arguments, then those. */
static int answers_right(struct player *player) {
    const uint64_t which = *player->next++, status = *player->next++, count = *player->next++, *records[6];
    void *arguments[6];
    player->slots_used = 0;
    for (size_t i = 0; i < count; i++) records[i] = player->next, arguments[i] = read_argument(player);
    int right = call(which, arguments) == (int)status;
    for (size_t i = 0; i < count; i++)
        if (records[i][0] == INPUT || records[i][0] == OUTPUT)
            right &= !memcmp(arguments[i], records[i] + 2, records[i][1]);
    if (!right) printf("case %zu, of call %d, is wrong\n", player->number, (int)which);
    return right;
}

static void *play(void *right_answers) {
    uint8_t *slots = mmap(NULL, SLOT * (2 * SLOTS + 1), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < SLOTS; i++) mprotect(slots + SLOT * (2 * i + 1), SLOT, PROT_READ | PROT_WRITE);
    pthread_barrier_wait(&start);
    for (struct player player = {first_word, slots}; player.next < end_of_words; player.number++) {
        if (name_count) forge25519_force(names[player.number % name_count]);
        *(size_t *)right_answers += answers_right(&player);
    }
    return NULL;
}

int main(int count, char **arguments) {
    FILE *file = fopen(arguments[1], "rb");
    const size_t most_words = 1 << 22;
    first_word = malloc(most_words * sizeof *first_word);
    end_of_words = first_word + fread(first_word, sizeof *first_word, most_words, file);
    names = arguments + 3, name_count = count - 3;

    const int threads = atoi(arguments[2]);
    pthread_t players[MOST_THREADS];
    size_t right[MOST_THREADS] = {0}, total = 0;
    pthread_barrier_init(&start, NULL, threads);
    for (int i = 0; i < threads; i++) pthread_create(&players[i], NULL, play, &right[i]);
    for (int i = 0; i < threads; i++) pthread_join(players[i], NULL), total += right[i];
    printf("%s %s %zu\n", forge25519_model(), forge25519_hash(), total);
}
