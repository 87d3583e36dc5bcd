// MPI_Error_string gives the cause of the error that a call has returned, even where the code is only its class.
// ours: the words are ours.
// ranks: 1
#include <pthread.h>

#include "check.h"

static int send_to(int dest) { return MPI_Send(NULL, 0, MPI_INT, dest, 0, MPI_COMM_WORLD); }

static void check_cause(int code, const char *cause) {
    char text[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(code, text, &length);
    if (!strstr(text, cause)) FAIL("\"%s\" lacks \"%s\"", text, cause);
}

static void *fail_too(void *code) {
    check_cause(*(int *)code, "dest is 71");
    check_cause(send_to(72), "dest is 72");
    return NULL;
}

int main(void) {
    pthread_t other;
    start_with(MPI_THREAD_MULTIPLE);
    return_errors();
    check_cause(MPI_ERR_RANK, "Invalid rank");
    check_cause(send_to(70), "Invalid rank: MPI_Send: dest is 70");
    int code = send_to(71);
    CHECK_ERROR(code, MPI_ERR_RANK);
    CHECK(BY_ABI(1, 1, code == MPI_ERR_RANK));

    // Neither another class nor another thread takes its place.
    check_cause(MPI_Send(NULL, -3, MPI_INT, 0, 0, MPI_COMM_WORLD), "count is -3");
    pthread_create(&other, NULL, fail_too, &code);
    pthread_join(other, NULL);
    check_cause(code, "dest is 71");
    return finish();
}
