// What each call of fault tolerance does, before and after a death. calls.sh runs it on 4 ranks.
#include "check.h"

#include <mpi-ext.h>
#include <signal.h>
#include <time.h>

// Unlike MPI_Wtime, it is the same clock on all ranks of a machine.
static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static void check_failed(int (*get)(MPI_Comm, MPI_Group *), MPI_Comm comm, int count) {
    MPI_Group failed, world;
    int found, first = 0;
    CHECK(!get(comm, &failed) && !MPI_Group_size(failed, &found) && !MPI_Comm_group(MPI_COMM_WORLD, &world));
    CHECK_EQ(found, count);
    if (count) CHECK(!MPI_Group_translate_ranks(failed, 1, &first, world, &found) && found == 3);
}

static void while_all_live(int is_tolerant) {
    MPI_Comm comm, half, inter, same;
    MPI_Request requests[2];
    int *attribute, flag, flags[2] = {~(1 << rank), ~(16 << rank)}, word = 0;
    CHECK(!MPI_Comm_get_attr(MPI_COMM_WORLD, MPIX_FT, &attribute, &flag) && flag && *attribute == is_tolerant);
    // Where ranks may die, none leaves MPI_Comm_dup before all have entered it.
    double entered = 0, left;
    if (rank == 3) usleep(20000), entered = now();
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    left = now();
    MPI_Bcast(&entered, 1, MPI_DOUBLE, 3, comm);
    CHECK(!is_tolerant || entered <= left);
    for (int at = 0; at < 2; at++) MPIX_Comm_iagree(comm, flags + at, requests + at);
    CHECK(!MPI_Waitall(2, requests, MPI_STATUSES_IGNORE) && flags[0] == ~0xf && flags[1] == ~0xf0);
    check_failed(MPIX_Comm_get_failed, comm, 0);

    MPI_Comm_split(comm, rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, comm, 1 - rank % 2, 0, &inter);
    flag = ~(1 << rank);
    CHECK(!MPIX_Comm_agree(inter, &flag) && flag == (rank % 2 ? ~5 : ~10));
    CHECK(!MPIX_Comm_shrink(inter, &same) && !MPI_Comm_remote_size(same, &flag) && flag == 2 && !MPI_Barrier(same));

    CHECK(!MPIX_Comm_is_revoked(comm, &flag) && !flag);
    MPI_Irecv(&word, 1, MPI_INT, MPI_ANY_SOURCE, 5, comm, requests);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 2) MPIX_Comm_revoke(comm);
    CHECK_ERROR(MPI_Probe(MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
    CHECK_ERROR(MPI_Wait(requests, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
    CHECK_ERROR(MPI_Send(&word, 1, MPI_INT, 0, 0, comm), MPIX_ERR_REVOKED);
    static char attached[1000];
    MPI_Buffer_attach(attached, sizeof attached);
    CHECK_ERROR(MPI_Bsend(&word, 1, MPI_INT, 0, 0, comm), MPIX_ERR_REVOKED);
    CHECK_ERROR(MPI_Barrier(comm), MPIX_ERR_REVOKED);
    CHECK_ERROR(MPI_Comm_dup(comm, &same), MPIX_ERR_REVOKED);
    CHECK(!MPIX_Comm_is_revoked(comm, &flag) && flag && !MPI_Barrier(half));
    CHECK(!MPIX_Comm_shrink(comm, &same) && !MPI_Comm_size(same, &flag) && flag == 4 && !MPI_Barrier(same));
}

static void after_a_death(const char *program) {
    MPI_Comm world = MPI_COMM_WORLD, smaller, children, whole;
    MPI_Request wildcard, partitioned, request;
    MPI_File file;
    int word = 0, flag = 0, count, part = 0;
    MPI_File_open(world, "file", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_Irecv(&word, 1, MPI_INT, MPI_ANY_SOURCE, 5, world, &wildcard);
    MPI_Precv_init(&part, 1, 1, MPI_INT, 3, 0, world, MPI_INFO_NULL, &partitioned);
    MPI_Start(&partitioned);
    // A receive from the dead rank, behind many that may still succeed.
    enum { MANY = 5000 };
    static MPI_Request many[MANY + 1];
    for (int at = 0; at <= MANY; at++) MPI_Irecv(NULL, 0, MPI_INT, at < MANY ? (rank + 1) % 3 : 3, 9, world, many + at);
    MPIX_Comm_agree(world, &flag);
    if (rank == 3) raise(SIGKILL);
    CHECK_ERROR(MPI_Wait(&wildcard, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED_PENDING);
    CHECK(wildcard != MPI_REQUEST_NULL);
    int flags[3] = {1, 1, 1};
    CHECK_ERROR(MPI_Test(&wildcard, flags, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED_PENDING);
    CHECK_ERROR(MPI_Testany(1, &wildcard, &count, flags + 1, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED_PENDING);
    CHECK_ERROR(MPI_Testall(1, &wildcard, flags + 2, &(MPI_Status){0}), MPI_ERR_IN_STATUS);
    CHECK(!flags[0] && !flags[1] && !flags[2] && count == 0);
    CHECK_ERROR(MPI_Waitany(MANY + 1, many, &count, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    CHECK_EQ(count, MANY);
    for (int at = 0; at < MANY; at++) CHECK(!MPI_Cancel(many + at) && !MPI_Wait(many + at, MPI_STATUS_IGNORE));
    CHECK_ERROR(MPI_Recv(&flag, 1, MPI_INT, MPI_ANY_SOURCE, 6, world, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    CHECK_ERROR(MPI_Send(&flag, 1, MPI_INT, 3, 0, world), MPIX_ERR_PROC_FAILED);
    CHECK_ERROR(MPI_Iprobe(3, 0, world, &flag, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    CHECK_ERROR(MPI_Wait(&partitioned, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    CHECK(!MPI_Irecv(&count, 1, MPI_INT, 3, 0, world, &request));
    CHECK_ERROR(MPI_Test(&request, &flag, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    CHECK(!MPI_Ibarrier(world, &request));
    CHECK_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    CHECK_ERROR(MPI_File_set_size(file, 8), MPIX_ERR_PROC_FAILED);
    CHECK_ERROR(MPI_File_close(&file), MPIX_ERR_PROC_FAILED);
    check_failed(MPIX_Comm_get_failed, world, 1);
    check_failed(MPIX_Comm_failure_get_acked, world, 0);

    if (rank > 0) MPIX_Comm_failure_ack(world);
    CHECK_ERROR(MPIX_Comm_agree(world, &flag), MPIX_ERR_PROC_FAILED);
    CHECK(!MPIX_Comm_ack_failed(world, 5, &count) && count == 1 && !MPIX_Comm_agree(world, &flag));
    check_failed(MPIX_Comm_failure_get_acked, world, 1);
    CHECK(!MPI_Send(&rank, 1, MPI_INT, (rank + 1) % 3, 5, world));
    CHECK(!MPI_Wait(&wildcard, MPI_STATUS_IGNORE) && word == (rank + 2) % 3);

    // A child takes the dead rank's place, and outlives the rank that has spawned it.
    CHECK(!MPIX_Comm_shrink(world, &smaller));
    CHECK(!MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, smaller, &children, MPI_ERRCODES_IGNORE));
    CHECK(!MPI_Intercomm_merge(children, 0, &whole));
    MPIX_Comm_agree(whole, &flag);
    if (rank == 0) MPI_Abort(MPI_COMM_SELF, 7);
    CHECK_ERROR(MPI_Barrier(whole), MPIX_ERR_PROC_FAILED);
    CHECK(!MPIX_Comm_shrink(whole, &smaller) && !MPI_Allreduce(&(int){1}, &count, 1, MPI_INT, MPI_SUM, smaller) && count == 3);
}

static void as_a_child(MPI_Comm parents) {
    MPI_Comm whole, smaller;
    int count = 0;
    MPI_Comm_set_errhandler(parents, MPI_ERRORS_RETURN);
    CHECK(!MPI_Intercomm_merge(parents, 1, &whole));
    MPIX_Comm_agree(whole, &count);
    CHECK_ERROR(MPI_Barrier(whole), MPIX_ERR_PROC_FAILED);
    CHECK(!MPIX_Comm_shrink(whole, &smaller) && !MPI_Allreduce(&(int){1}, &count, 1, MPI_INT, MPI_SUM, smaller) && count == 3);
}

// The others go on when half of the job aborts, also if one of them is stopped for a while.
static void abort_half(int awaits_end) {
    MPI_Comm half, rest;
    int count = 0;
    MPI_Comm_split(MPI_COMM_WORLD, rank / 2, 0, &half);
    MPIX_Comm_agree(MPI_COMM_WORLD, &count);
    if (rank == 0) MPI_Abort(half, 7);
    if (rank == 1) pause();
    if (rank == 2) CHECK(!system("kill -STOP $PPID; sleep 1; kill -CONT $PPID"));
    CHECK(!MPIX_Comm_shrink(MPI_COMM_WORLD, &rest) && !MPI_Comm_size(rest, &count) && count == 2 && !MPI_Barrier(half));
    if (awaits_end) CHECK(!system("while grep -qs '^State:.[RS]' /proc/$(cat pid.1)/status; do sleep 0.05; done"));
}

// The revocation reaches some ranks before MPI_Finalize, and others in it.
static int revoke_world(void) {
    int flag = rank > 1;
    if (rank == 0) usleep(20000), MPIX_Comm_revoke(MPI_COMM_WORLD);
    while (!flag) MPIX_Comm_is_revoked(MPI_COMM_WORLD, &flag);
    return MPI_Finalize();
}

int main(int argc, char **argv) {
    MPI_Comm parents;
    start();
    return_errors();
    MPI_Comm_get_parent(&parents);
    if (parents != MPI_COMM_NULL) as_a_child(parents);
    else if (argc == 1) while_all_live(0);
    else if (!strcmp(argv[1], "revoke")) return revoke_world();
    else if (!strncmp(argv[1], "abort", 5)) abort_half(argv[1][5]);
    else while_all_live(1), after_a_death(argv[0]);
    printf("rank %d is done\n", rank);
    return finish();
}
