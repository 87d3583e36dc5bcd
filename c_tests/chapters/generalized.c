// Generalized requests: which callbacks run, when, and with what.
// ranks: 1
// once: it sends nothing
#include "chapter.h"
#include <pthread.h>

// Each callback adds a letter to `calls`: q to query, f to free, c or C to cancel before or after completion.
typedef struct {
    char calls[16];
    int query_result;
    MPI_Request request;
} Job;

static int query(void *state, MPI_Status *status) {
    Job *job = state;
    strcat(job->calls, "q");
    status->MPI_SOURCE = 3, status->MPI_TAG = 4;
    MPI_Status_set_elements(status, MPI_INT, 5);
    MPI_Status_set_cancelled(status, strchr(job->calls, 'c') != NULL);
    return job->query_result;
}

static int release(void *state) {
    strcat(((Job *)state)->calls, "f");
    return MPI_SUCCESS;
}

static int cancel(void *state, int complete) {
    strcat(((Job *)state)->calls, complete ? "C" : "c");
    return MPI_SUCCESS;
}

static MPI_Request begin(Job *job) {
    *job = (Job){0};
    MPI_Grequest_start(query, release, cancel, job, &job->request);
    return job->request;
}

static void *complete_later(void *job) {
    usleep(20000);
    MPI_Grequest_complete(((Job *)job)->request);
    return NULL;
}

int main(void) {
    Job job;
    MPI_Status status;
    int done;
    start_with(MPI_THREAD_MULTIPLE);

    MPI_Request request = begin(&job);
    MPI_Test(&request, &done, &status);
    CHECK(!done);
    MPI_Grequest_complete(request);
    CHECK_TEXT(job.calls, "");
    MPI_Request_get_status(request, &done, &status);
    CHECK(done);
    CHECK_STATUS(status, 3, 4, 5);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_TEXT(job.calls, "qCqf");
    CHECK_EQ(request, MPI_REQUEST_NULL);

    request = begin(&job);
    MPI_Cancel(&request);
    MPI_Grequest_complete(request);
    MPI_Test(&request, &done, &status);
    CHECK(done && was_cancelled(&status));
    CHECK_TEXT(job.calls, "cqf");

    // Whichever of completing and freeing comes last calls the free function. Nothing queries.
    request = begin(&job);
    MPI_Grequest_complete(request);
    MPI_Request_free(&request);
    CHECK_TEXT(job.calls, "f");
    request = begin(&job);
    MPI_Request_free(&request);
#ifdef UNDERWAY // MPICH calls it too early.
    CHECK_TEXT(job.calls, "");
#endif
    MPI_Grequest_complete(job.request);
    CHECK_TEXT(job.calls, "f");

    // Another thread ends a wait.
    pthread_t thread;
    request = begin(&job);
    pthread_create(&thread, NULL, complete_later, &job);
    MPI_Wait(&request, &status);
    pthread_join(thread, NULL);
    CHECK_STATUS(status, 3, 4, 5);
    CHECK_TEXT(job.calls, "qf");

    WITH_ERRORS_RETURNED {
        request = begin(&job);
        job.query_result = MPI_ERR_IO;
        MPI_Grequest_complete(request);
        CHECK_ERROR(MPI_Wait(&request, &status), MPI_ERR_IO);
        CHECK_TEXT(job.calls, "qf");
        CHECK_ERROR(MPI_Grequest_complete(MPI_REQUEST_NULL), MPI_ERR_REQUEST);
    }
    return finish();
}
