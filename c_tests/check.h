// Checks for the C tests. A failed one says where and why, and ends the job.
#ifndef CHECK_H
#define CHECK_H

#include <mpi.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// In MPI_COMM_WORLD, once start() has run.
static int rank, size;

// The value for the ABI of the header: MPICH's, the standard's or Open MPI's.
#if defined OPEN_MPI
#define BY_ABI(mpich, standard, open_mpi) (open_mpi)
#elif defined MPI_ABI_VERSION
#define BY_ABI(mpich, standard, open_mpi) (standard)
#else
#define BY_ABI(mpich, standard, open_mpi) (mpich)
#endif

// What a collective returns if its two buffers are the same.
#define ALIASED BY_ABI(MPI_ERR_BUFFER, MPI_ERR_BUFFER, MPI_SUCCESS)

#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

#define FAIL(...) \
    do { \
        fprintf(stderr, "%s:%d: rank %d: ", __FILE__, __LINE__, rank); \
        fprintf(stderr, __VA_ARGS__); \
        fputc('\n', stderr); \
        _exit(1); \
    } while (0)

#define CHECK(condition) \
    do { \
        if (!(condition)) FAIL("%s is false", #condition); \
    } while (0)

// For integers and handles.
#define CHECK_EQ(actual, expected) \
    do { \
        long long actual_ = (long long)(actual), expected_ = (long long)(expected); \
        if (actual_ != expected_) FAIL("%s is %lld, not %s (%lld)", #actual, actual_, #expected, expected_); \
    } while (0)

// The call returns an error of this class. Set MPI_ERRORS_RETURN first.
#define CHECK_ERROR(call, expected) \
    do { \
        int class_; \
        MPI_Error_class(call, &class_); \
        if (class_ != (expected)) FAIL("%s gave class %d, not %s (%d)", #call, class_, #expected, expected); \
    } while (0)

// The bytes are those that fill() writes for this seed.
#define CHECK_FILLED(buffer, bytes, seed) \
    do { \
        size_t bytes_ = (bytes), at_ = first_unfilled(buffer, bytes_, seed); \
        if (at_ < bytes_) FAIL("byte %zu of %zu in %s is wrong", at_, bytes_, #buffer); \
    } while (0)

// No stretch of one seed's bytes repeats at a power-of-two distance, so a misplaced chunk shows.
static inline unsigned char pattern(size_t at, int seed) {
    return (unsigned char)(((at + 1) * 0x9E3779B97F4A7C15u + (uint64_t)seed * 0xD1B54A32D192ED03u) >> 56);
}

static inline void *fill(void *buffer, size_t bytes, int seed) {
    for (size_t at = 0; at < bytes; at++) ((unsigned char *)buffer)[at] = pattern(at, seed);
    return buffer;
}

static inline size_t first_unfilled(const void *buffer, size_t bytes, int seed) {
    size_t at = 0;
    while (at < bytes && ((const unsigned char *)buffer)[at] == pattern(at, seed)) at++;
    return at;
}

// Zeroed memory, never null.
static inline void *allocate(size_t bytes) {
    void *memory = calloc(bytes + 1, 1);
    CHECK(memory);
    return memory;
}

static inline int count_of(const MPI_Status *status, MPI_Datatype type) {
    int count;
    MPI_Get_count(status, type, &count);
    return count;
}

// What the launcher says, under Hydra's name for it or Open MPI's.
static inline const char *launched(const char *hydra, const char *open_mpi) { return getenv(getenv(hydra) ? hydra : open_mpi); }

// Every rank calls it, in place of finish().
static inline void skip(const char *why) {
    int initialized;
    printf("skipped: %s\n", why);
    fflush(stdout);
    MPI_Initialized(&initialized);
    if (initialized) MPI_Finalize();
    exit(77);
}

static inline void start_with(int thread_level) {
    int provided;
    MPI_Init_thread(NULL, NULL, thread_level, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    CHECK(provided >= thread_level);
}

static inline void start(void) { start_with(MPI_THREAD_SINGLE); }

static inline void return_errors(void) {
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
}

// End main() with `return finish();`.
static inline int finish(void) { return MPI_Finalize(); }

#endif
