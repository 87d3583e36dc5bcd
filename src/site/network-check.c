// The two ranks of `underway check-network`. They take every path between two nodes with checked data, and time it.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define WORD MPI_UINT64_T
enum { MOST = 1 << 19, BURST = 16, THREADS = 2 }; // words in a buffer; messages in flight
static const int SIZES[] = {1, 128, 2048, 8192, 32768, MOST};
static int rank, peer;
static const char *path;
static uint64_t *out, *in, *exposed, serial;
static MPI_Win win;

static void need(int holds, int words) {
    if (holds) return;
    fprintf(stderr, "WRONG DATA at rank %d: %s, %d bytes\n", rank, path, 8 * words);
    MPI_Abort(WORLD, 1);
}

static uint64_t word_at(int at, uint64_t seed) { return (at + 1) * 0x9e3779b97f4a7c15 + seed; }

static void fill(uint64_t *buffer, int words, uint64_t seed) {
    for (int at = 0; at < words; at++) buffer[at] = word_at(at, seed);
}

static void check(const uint64_t *buffer, int words, uint64_t seed) {
    for (int at = 0; at < words; at++) need(buffer[at] == word_at(at, seed), words);
}

// Each path takes rank 0's `out` to rank 1, and returns where its words are there. Unless it is one-way, they come back.
typedef uint64_t *Path(int words);

#define ECHO(name, send, receive) \
    static uint64_t *name(int words) { \
        uint64_t *from = rank ? in : out; \
        if (rank == 1) receive; \
        send; \
        if (rank == 0) receive; \
        return in; \
    }
#define SEND MPI_Send(from, words, WORD, peer, 0, WORLD)
#define RECEIVE MPI_Recv(in, words, WORD, peer, 0, WORLD, MPI_STATUS_IGNORE)

static void probe_and_receive(int words) {
    MPI_Probe(peer, 0, WORLD, MPI_STATUS_IGNORE);
    RECEIVE;
}

static void start_once(uint64_t *buffer, int words, int is_send) {
    MPI_Request request;
    if (is_send) MPI_Send_init(buffer, words, WORD, peer, 0, WORLD, &request);
    else MPI_Recv_init(buffer, words, WORD, peer, 0, WORLD, &request);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
}

// A datatype that has the second half of a buffer first.
static void swapped(uint64_t *at, int words, int is_send) {
    MPI_Datatype halves;
    MPI_Type_indexed(2, (int[]){words - words / 2, words / 2}, (int[]){words / 2, 0}, WORD, &halves);
    MPI_Type_commit(&halves);
    if (is_send) MPI_Send(at, 1, halves, peer, 0, WORLD);
    else MPI_Recv(at, 1, halves, peer, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Type_free(&halves);
}

// Gives the receive buffer new pages at the same address, which a stale registration would miss.
static void renew_and_receive(int words) {
    static int turn;
    if (turn++ % 2) need(!madvise(in, 8 * MOST, MADV_DONTNEED), words);
    else need(mmap(in, 8 * MOST, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == in, words);
    RECEIVE;
}

ECHO(plain, SEND, RECEIVE)
ECHO(sent_first, SEND, probe_and_receive(words))
ECHO(synchronous, MPI_Ssend(from, words, WORD, peer, 0, WORLD), RECEIVE)
ECHO(wildcard, SEND, MPI_Recv(in, words, WORD, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE))
ECHO(persistent, start_once(from, words, 1), start_once(in, words, 0))
ECHO(gaps, swapped(from, words, 1), swapped(in, words, 0))
ECHO(remapped, SEND, renew_and_receive(words))

// The same words go several times.
static uint64_t *burst(int words) {
    MPI_Request requests[BURST];
    for (int at = 0; at < BURST; at++) {
        if (rank == 0) MPI_Isend(out, words, WORD, 1, 0, WORLD, &requests[at]);
        else MPI_Irecv(exposed + at * words, words, WORD, 0, 0, WORLD, &requests[at]);
    }
    MPI_Waitall(BURST, requests, (MPI_Status[BURST]){0});
    MPI_Barrier(WORLD);
    return rank ? exposed + (serial % BURST) * words : out;
}

// Rank 1 is outside MPI for 20 ms, and its wait should then find the message there.
static uint64_t *receiver_away(int words) {
    MPI_Request request;
    if (rank == 1) MPI_Irecv(in, words, WORD, 0, 0, WORLD, &request);
    MPI_Barrier(WORLD);
    if (rank == 0) return MPI_Ssend(out, words, WORD, 1, 0, WORLD), out;
    usleep(20000);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return in;
}

#define ACCESS(name, there, back) \
    static uint64_t *name(int words) { \
        if (rank == 1) return NULL; \
        there; \
        MPI_Win_flush(1, win); \
        back; \
        MPI_Win_flush(1, win); \
        return in; \
    }
ACCESS(put_get, MPI_Put(out, words, WORD, 1, 0, words, WORD, win), MPI_Get(in, words, WORD, 1, 0, words, WORD, win))
ACCESS(accumulate, MPI_Accumulate(out, words, WORD, 1, 0, words, WORD, MPI_REPLACE, win),
       MPI_Get_accumulate(out, words, WORD, in, words, WORD, 1, 0, words, WORD, MPI_SUM, win))

// Prints the microseconds for each of a path's `legs`, at the first `sizes` sizes.
static void measure(const char *name, Path *take, int legs, int sizes) {
    path = name;
    if (rank == 0) printf("  %-26s", name);
    for (const int *words = SIZES; words < SIZES + sizes; words++) {
        double best = 1e9;
        // The first rounds connect and register. The fastest of the others counts.
        for (int round = 0; round < (*words <= 8192 && take != receiver_away ? 40 : 6); round++) {
            fill(out, *words, ++serial);
            MPI_Barrier(WORLD);
            double began = MPI_Wtime();
            uint64_t *result = take(*words);
            double spent = MPI_Wtime() - began;
            if (round > 1 && spent < best) best = spent;
            if (result) check(result, *words, serial);
        }
        if (rank == 0) printf(" %9.1f", 1e6 * best / legs), fflush(stdout);
    }
    if (rank == 0) printf("\n");
}

static void measure_window(const char *name, Path *take, int sizes, MPI_Info hints) {
    MPI_Win_create(exposed, 8 * MOST, 8, hints, WORLD, &win);
    MPI_Win_lock_all(0, win);
    measure(name, take, 2, sizes);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
}

static int (*copy_on_gpu)(void *to, const void *from, size_t bytes);
static uint64_t *on_gpu;

// Whether both ranks have a GPU. Each then has two buffers there.
static int open_gpu(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *context;
#define FAILS(name, parameters, ...) (!dlsym(driver, name) || ((int(*) parameters)dlsym(driver, name))(__VA_ARGS__))
    int lacks = !driver || FAILS("cuInit", (unsigned), 0) || FAILS("cuDevicePrimaryCtxRetain", (void **, int), &context, 0) ||
                FAILS("cuCtxSetCurrent", (void *), context) || FAILS("cuMemAlloc_v2", (uint64_t **, size_t), &on_gpu, 16 * MOST);
    if (!lacks) copy_on_gpu = dlsym(driver, "cuMemcpy");
    MPI_Allreduce(MPI_IN_PLACE, &lacks, 1, MPI_INT, MPI_LOR, WORLD);
    return !lacks;
}

// The time includes the copies that fill and read the GPU's buffers.
static uint64_t *through_gpu(int words) {
    if (rank == 0) need(!copy_on_gpu(on_gpu + MOST, out, 8 * words), words), MPI_Send(on_gpu + MOST, words, WORD, 1, 0, WORLD);
    MPI_Recv(on_gpu, words, WORD, peer, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(on_gpu, words, WORD, 0, 0, WORLD);
    need(!copy_on_gpu(in, on_gpu, 8 * words), words);
    return in;
}

static void *talk(void *argument) {
    enum { WORDS = 32768 };
    MPI_Comm comm = *(MPI_Comm *)argument;
    uint64_t *own = malloc(8 * WORDS), *other = malloc(8 * WORDS);
    for (int round = 0; round < 100; round++) {
        int words = round % 10 ? round : WORDS;
        fill(own, words, round + rank);
        MPI_Sendrecv(own, words, WORD, peer, 0, other, words, WORD, peer, 0, comm, MPI_STATUS_IGNORE);
        check(other, words, round + peer);
    }
    free(own), free(other);
    return NULL;
}

static void try_threads(void) {
    MPI_Comm comms[THREADS];
    pthread_t threads[THREADS];
    path = "threads";
    for (int at = 0; at < THREADS; at++) MPI_Comm_dup(WORLD, &comms[at]);
    for (int at = 0; at < THREADS; at++) need(!pthread_create(&threads[at], NULL, talk, &comms[at]), 0);
    for (int at = 0; at < THREADS; at++) pthread_join(threads[at], NULL), MPI_Comm_free(&comms[at]);
    if (rank == 0) printf("  %-26s right\n", path);
}

static uint64_t *map(size_t words) {
    void *memory = mmap(NULL, 8 * words, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    need(memory != MAP_FAILED, words);
    return memory;
}

int main(void) {
    enum { ALL = sizeof SIZES / sizeof *SIZES };
    int level, size, neighbours;
    MPI_Comm node;
    MPI_Info in_nic;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(WORLD, &rank), MPI_Comm_size(WORLD, &size);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &neighbours);
    if (size != 2 || neighbours != 1) {
        if (rank == 0) fprintf(stderr, "The check needs one rank on each of two nodes. Name them with -hosts, or run it in a batch job.\n");
        return MPI_Finalize(), 2;
    }
    peer = 1 - rank, path = "mapping memory";
    out = map(MOST), in = map(MOST), exposed = map((size_t)BURST * MOST);
    if (rank == 0) {
        printf("  %-26s", "microseconds for bytes:");
        for (int at = 0; at < ALL; at++) printf(" %9d", 8 * SIZES[at]);
        printf("\n"), fflush(stdout);
    }
    measure("send", plain, 2, ALL);
    measure("send before its receive", sent_first, 2, ALL);
    measure("synchronous send", synchronous, 2, ALL);
    measure("wildcard receive", wildcard, 2, ALL);
    measure("persistent requests", persistent, 2, ALL);
    measure("datatype with gaps", gaps, 2, ALL);
    measure("remapped buffer", remapped, 2, ALL);
    measure("each of a burst", burst, BURST, ALL);
    measure("receiver outside MPI", receiver_away, 1, ALL);
    measure_window("put or get", put_get, ALL, MPI_INFO_NULL);
    measure_window("accumulate", accumulate, ALL, MPI_INFO_NULL);
    MPI_Info_create(&in_nic);
    MPI_Info_set(in_nic, "acc_single_intrinsic", "true");
    measure_window("accumulate in the NIC", accumulate, 1, in_nic);
    MPI_Info_free(&in_nic);
    MPI_Alloc_mem(8 * MOST, MPI_INFO_NULL, &out), MPI_Alloc_mem(8 * MOST, MPI_INFO_NULL, &in);
    measure("memory of MPI_Alloc_mem", plain, 2, ALL);
    try_threads();
    if (open_gpu()) measure("GPU memory", through_gpu, 2, ALL);
    MPI_Free_mem(out), MPI_Free_mem(in), MPI_Comm_free(&node);
    return MPI_Finalize();
}
