// MPICH's generalized requests with polling, and its list of a datatype's segments.
// ours: MPICH 4.0 has no MPIX_Type_iov.
// ranks: 1
#include "chapter.h"

#ifdef UNDERWAY // The other headers lack these.
struct job { MPI_Request request; int polls_left, freed; };

static int query(void *state, MPI_Status *status) { return (void)state, MPI_Status_set_elements(status, MPI_INT, 3); }
static int release(void *state) { return ((struct job *)state)->freed++; }
static int cancel(void *state, int is_complete) { return (void)state, (void)is_complete, MPI_SUCCESS; }

static int poll_job(void *state, MPI_Status *status) {
    struct job *job = state;
    (void)status;
    return --job->polls_left ? MPI_SUCCESS : MPI_Grequest_complete(job->request);
}

static void polling(void) {
    struct job jobs[2] = {{.polls_left = 20000}, {.polls_left = 3}};
    MPIX_Grequest_class class;
    MPI_Status status;
    int index;
    MPIX_Grequest_start(query, release, cancel, poll_job, NULL, &jobs[0], &jobs[0].request);
    MPIX_Grequest_class_create(query, release, cancel, poll_job, NULL, &class);
    MPIX_Grequest_class_allocate(class, &jobs[1], &jobs[1].request);
    MPI_Request requests[] = {jobs[0].request, jobs[1].request};
    MPI_Waitany(2, requests, &index, &status);
    CHECK(index == 1 && jobs[1].freed == 1 && jobs[0].freed == 0 && count_of(&status, MPI_INT) == 3);
    jobs[0].polls_left = 100;
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    CHECK(jobs[0].freed == 1 && jobs[0].polls_left == 0);
}

static void segments(void) {
    MPI_Datatype type;
    MPI_Count count, bytes;
    MPIX_Iov iov[3];
    MPI_Type_indexed(4, (int[]){1, 1, 3, 1}, (int[]){0, 1, 4, 9}, MPI_INT, &type);
    CHECK(!MPIX_Type_iov_len(type, -1, &count, &bytes) && count == 3 && bytes == 24);
    CHECK(!MPIX_Type_iov_len(type, 23, &count, &bytes) && count == 2 && bytes == 20);
    CHECK(!MPIX_Type_iov(type, 1, iov, 3, &count) && count == 2);
    CHECK(iov[0].iov_base == (void *)16 && iov[0].iov_len == 12 && iov[1].iov_base == (void *)36 && iov[1].iov_len == 4);
    MPI_Type_free(&type);
}
#endif

int main(void) {
    start();
#ifdef UNDERWAY
    polling(), segments();
#else
    skip("this header lacks the extensions");
#endif
    return finish();
}
