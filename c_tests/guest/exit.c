// Ends in the way that its argument names, for `exit.sh`.
#include <pthread.h>
#include <signal.h>

#include "check.h"

static void finalize(void) {
    int sum = 1;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK(sum == size && MPI_Finalize() == MPI_SUCCESS);
    puts("finalized");
}

static int in_destructor;
__attribute__((destructor)) static void destruct(void) {
    if (in_destructor) finalize();
}

static void *listen_for_ever(void *polls) {
    int word, code;
    if (polls) while (!(code = MPI_Iprobe(MPI_ANY_SOURCE, 9, MPI_COMM_WORLD, &word, MPI_STATUS_IGNORE))) continue;
    else code = MPI_Recv(&word, 1, MPI_INT, MPI_ANY_SOURCE, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return (void *)(long)code;
}

static void finalize_and_return(MPI_Comm *comm, int *code, ...) {
    CHECK(*comm == MPI_COMM_WORLD && *code);
    finalize();
}

int main(int count, char **words) {
    pthread_t threads[2];
    CHECK(count == 2);
    if (!strcmp(words[1], "handler")) atexit(finalize);
    in_destructor = !strcmp(words[1], "destructor");
    start_with(MPI_THREAD_MULTIPLE);
    if (!strcmp(words[1], "callback")) {
        MPI_Errhandler handler;
        MPI_Comm_create_errhandler(finalize_and_return, &handler);
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
        CHECK(MPI_Send(NULL, 0, MPI_INT, size, 0, MPI_COMM_WORLD));
    }
    if (!strcmp(words[1], "left") || !strcmp(words[1], "joined")) {
        if (*words[1] == 'j') return_errors();
        for (int at = 0; at < 2; at++) pthread_create(threads + at, NULL, listen_for_ever, at ? threads : NULL);
        usleep(100000);
        finalize();
        for (int at = 0; at < 2 && *words[1] == 'j'; at++) {
            void *code;
            pthread_join(threads[at], &code);
            CHECK_ERROR((int)(long)code, MPI_ERR_OTHER);
        }
        usleep(20000);
    }
    return 0;
}
