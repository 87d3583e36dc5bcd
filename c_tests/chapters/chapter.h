// What the tests of the standard's chapters share.
#ifndef CHAPTER_H
#define CHAPTER_H

#include "check.h"

#define HAS_MPI_4_1 (MPI_VERSION * 10 + MPI_SUBVERSION >= 41)

#ifdef UNDERWAY
#define ON_UNDERWAY 1
#else
#define ON_UNDERWAY 0
#endif

// NAME_c.c defines LARGE_COUNTS and includes NAME.c, in which C(MPI_Send) then means MPI_Send_c.
#ifdef LARGE_COUNTS
#define C(function) function##_c
typedef MPI_Count Count;
typedef MPI_Aint Displacement;
typedef MPI_Count Bytes;
#else
#define C(function) function
typedef int Count;
typedef int Displacement;
typedef MPI_Aint Bytes;
#endif

// No test here runs on more ranks.
enum { MAX_RANKS = 8 };

// An array of any kind of integer begins with these values.
#define CHECK_ARRAY(array, ...) \
    do { \
        const long long values_[] = {__VA_ARGS__}; \
        for (int at_ = 0; at_ < LENGTH(values_); at_++) \
            if ((long long)(array)[at_] != values_[at_]) \
                FAIL("%s[%d] is %lld, not %lld", #array, at_, (long long)(array)[at_], values_[at_]); \
    } while (0)

#define CHECK_TEXT(actual, expected) \
    do { \
        if (strcmp(actual, expected)) FAIL("%s is \"%s\", not \"%s\"", #actual, actual, expected); \
    } while (0)

// The status is that of a message of so many ints. MPICH's probes leave the flag of cancellation as it was.
#define CHECK_STATUS(status, source, tag, ints) \
    do { \
        CHECK_EQ((status).MPI_SOURCE, source); \
        CHECK_EQ((status).MPI_TAG, tag); \
        CHECK_EQ(count_of(&(status), MPI_INT), ints); \
        if (ON_UNDERWAY) CHECK(!was_cancelled(&(status))); \
    } while (0)

#define CHECK_EMPTY(status) CHECK_STATUS(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0)

// The call fails. It is for cases where the standard names no class.
#define CHECK_FAILS(call) CHECK((call) != MPI_SUCCESS)

// Runs calls that must fail. Outside of it errors are fatal, so no other call needs its result checked.
#define WITH_ERRORS_RETURNED for (int once_ = (return_errors(), 1); once_; once_ = (make_errors_fatal(), 0))

static inline void make_errors_fatal(void) {
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
}

static inline int was_cancelled(const MPI_Status *status) {
    int flag;
    MPI_Test_cancelled(status, &flag);
    return flag;
}

static inline int class_of(int code) {
    int class;
    MPI_Error_class(code, &class);
    return class;
}

// The neighbours in a ring of all ranks.
static inline int left(void) { return (rank + size - 1) % size; }
static inline int right(void) { return (rank + 1) % size; }

static inline int rank_in(MPI_Comm comm) {
    int value;
    MPI_Comm_rank(comm, &value);
    return value;
}

static inline int size_of(MPI_Comm comm) {
    int value;
    MPI_Comm_size(comm, &value);
    return value;
}

// All ranks in the opposite order, so that a rank in it is not taken for a rank in the world.
static inline MPI_Comm reversed_world(void) {
    MPI_Comm comm;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comm);
    return comm;
}

// Joins the even ranks to the odd ones.
static inline MPI_Comm evens_and_odds(void) {
    MPI_Comm half, inter;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - rank % 2, 7, &inter);
    MPI_Comm_free(&half);
    return inter;
}

// A committed type of one int with the extent of two.
static inline MPI_Datatype spaced_int(void) {
    MPI_Datatype type;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &type);
    MPI_Type_commit(&type);
    return type;
}

// Sets every int of an array to -1, which no test sends.
#define ERASE(array) memset(array, 0xff, sizeof(array))

#endif
