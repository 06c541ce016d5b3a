// Carries IP packets between two TUN devices. Each is lost or delayed, and then waits its turn at a bottleneck.
// Packets keep their order, and the queue has no limit.

#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define LARGEST_PACKET 2048
#define NEVER INT64_MAX

// Times are in nanoseconds.
struct link {
    const int64_t *delays;  // one way, all equally likely
    int64_t delay_count, header_bytes;
    double time_per_byte, loss;
    uint64_t seed;
};

struct traffic {
    int64_t packets, lost, bytes, worst_lateness;
};

struct packet {
    struct packet *next;
    int64_t due;
    size_t size;
    char data[];
};

struct direction {
    int from, to;
    struct packet *first, *last;
    int64_t busy_until;
    uint64_t random;
};

struct relay {
    pthread_t thread;
    int stop;
    struct link link;
    struct direction directions[2];
    struct traffic traffic;
};

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

// Uniform in [0, 1), from the top of Knuth's 64-bit linear congruential generator.
static double draw(struct direction *way) {
    way->random = way->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (way->random >> 32) * 0x1p-32;
}

static void take(struct relay *relay, struct direction *way) {
    const struct link *link = &relay->link;
    char data[LARGEST_PACKET];
    ssize_t size = read(way->from, data, sizeof data);
    if (size <= 0) return;
    relay->traffic.packets++;
    struct packet *packet = draw(way) < link->loss ? NULL : malloc(sizeof *packet + size);
    if (!packet) {
        relay->traffic.lost++;
        return;
    }
    int64_t arrival = now() + link->delays[(int64_t)(draw(way) * link->delay_count)];
    if (way->busy_until < arrival) way->busy_until = arrival;
    way->busy_until += (int64_t)((size + link->header_bytes) * link->time_per_byte);
    *packet = (struct packet){.due = way->busy_until, .size = size};
    memcpy(packet->data, data, size);
    *(way->first ? &way->last->next : &way->first) = packet;
    way->last = packet;
}

static void discard_first(struct direction *way) {
    struct packet *packet = way->first;
    way->first = packet->next;
    free(packet);
}

// Hands over what is due, and returns when the next packet will be.
static int64_t deliver(struct relay *relay, struct direction *way) {
    struct traffic *traffic = &relay->traffic;
    for (int64_t lateness; way->first && (lateness = now() - way->first->due) >= 0; discard_first(way)) {
        if (traffic->worst_lateness < lateness) traffic->worst_lateness = lateness;
        if (write(way->to, way->first->data, way->first->size) < 0)
            traffic->lost++;
        else
            traffic->bytes += way->first->size + relay->link.header_bytes;
    }
    return way->first ? way->first->due : NEVER;
}

static void *carry(void *argument) {
    struct relay *relay = argument;
    struct direction *ways = relay->directions;
    struct pollfd events[] = {{ways[0].from, POLLIN, 0}, {ways[1].from, POLLIN, 0}, {relay->stop, POLLIN, 0}};
    prctl(PR_SET_TIMERSLACK, 1);  // the default of 50 us is four packets at 1 Gbit/s
    while (!events[2].revents) {
        int64_t up = deliver(relay, &ways[0]), down = deliver(relay, &ways[1]);
        int64_t due = up < down ? up : down, wait = due - now();
        struct timespec timeout = {0, 0};
        if (wait > 0) timeout = (struct timespec){wait / 1000000000, wait % 1000000000};
        ppoll(events, 3, due == NEVER ? NULL : &timeout, NULL);
        for (int i = 0; i < 2; i++)
            if (events[i].revents) take(relay, &ways[i]);
    }
    return NULL;
}

// Starts on an empty link, on a thread with the caller's priority. The devices must be non-blocking.
struct relay *start_relay(int client, int server, const struct link *link) {
    char stale[LARGEST_PACKET];
    while (read(client, stale, sizeof stale) > 0 || read(server, stale, sizeof stale) > 0) continue;
    struct relay *relay = malloc(sizeof *relay);
    if (!relay) return NULL;
    *relay = (struct relay){.stop = eventfd(0, EFD_CLOEXEC), .link = *link};
    relay->directions[0] = (struct direction){.from = client, .to = server, .random = link->seed};
    relay->directions[1] = (struct direction){.from = server, .to = client, .random = link->seed << 32 | link->seed >> 32};
    if (relay->stop >= 0 && !pthread_create(&relay->thread, NULL, carry, relay)) return relay;
    close(relay->stop);
    free(relay);
    return NULL;
}

// Packets still on their way are dropped.
void stop_relay(struct relay *relay, struct traffic *traffic) {
    eventfd_write(relay->stop, 1);
    pthread_join(relay->thread, NULL);
    close(relay->stop);
    for (int i = 0; i < 2; i++)
        while (relay->directions[i].first) discard_first(&relay->directions[i]);
    *traffic = relay->traffic;
    free(relay);
}
