// What the library says of itself and of the machine, before, during and after its life.
// once: it needs no particular transport
#include "chapter.h"
#include <pthread.h>

static void check_phase(int initialized, int finalized) {
    static char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int answers[4], length;
    MPI_Initialized(&answers[0]);
    MPI_Finalized(&answers[1]);
    MPI_Get_version(&answers[2], &answers[3]);
    CHECK_ARRAY(answers, initialized, finalized, MPI_VERSION, MPI_SUBVERSION);
    MPI_Get_library_version(text, &length);
    CHECK(length > 0 && length == (int)strlen(text));
}

static void *ask_if_main(void *answer) {
    MPI_Is_thread_main(answer);
    return NULL;
}

static void threads(int provided) {
    int level, is_main;
    pthread_t thread;
    MPI_Query_thread(&level);
    CHECK_EQ(level, provided);
    ask_if_main(&is_main);
    CHECK(is_main);
    pthread_create(&thread, NULL, ask_if_main, &is_main);
    pthread_join(thread, NULL);
    CHECK(!is_main);
}

static void the_machine(void) {
    char name[MPI_MAX_PROCESSOR_NAME], host[MPI_MAX_PROCESSOR_NAME];
    int length;
    MPI_Get_processor_name(name, &length);
    gethostname(host, sizeof host);
    CHECK_TEXT(name, host);
    CHECK_EQ(length, strlen(name));

    double before = MPI_Wtime(), tick = MPI_Wtick();
    usleep(10000);
    CHECK(MPI_Wtime() - before > 0.009);
    CHECK(tick > 0 && tick < 0.01);
    CHECK_EQ(MPI_Pcontrol(2, "anything"), MPI_SUCCESS);
}

#ifdef UNDERWAY
// Another library may have another ABI, or GPUs.
static void particulars(void) {
    MPI_Info info;
    char value[8];
    int version[2], found, length = sizeof value;
    MPI_Abi_get_version(&version[0], &version[1]);
    CHECK_ARRAY(version, BY_ABI(-1, 1, -1), BY_ABI(-1, 0, -1));
    MPI_Abi_get_info(&info);
    MPI_Info_get_string(info, "mpi_aint_size", &length, value, &found);
    CHECK(found && atoi(value) == sizeof(MPI_Aint));
    MPI_Info_free(&info);
    MPI_Abi_get_fortran_info(&info);
#ifdef MPI_ABI_VERSION
    length = sizeof value;
    MPI_Info_get_string(info, "mpi_double_precision_size", &length, value, &found);
    CHECK(found && atoi(value) == 8);
    length = sizeof value;
    MPI_Info_get_string(info, "mpi_integer16_supported", &length, value, &found);
    CHECK(found && !strcmp(value, "true"));
    WITH_ERRORS_RETURNED CHECK_ERROR(MPI_Abi_set_fortran_info(info), MPI_ERR_ABI);
    MPI_Info_free(&info);
#endif
    CHECK_EQ(info, MPI_INFO_NULL);
    long booleans[2] = {-1, -1};
    MPI_Abi_get_fortran_booleans(sizeof(long), &booleans[0], &booleans[1], &found);
    CHECK(found && booleans[0] == 1 && booleans[1] == 0);
    WITH_ERRORS_RETURNED {
        CHECK_ERROR(MPI_Abi_get_fortran_booleans(3, &booleans[0], &booleans[1], &found), MPI_ERR_ARG);
        CHECK_FAILS(MPI_Abi_set_fortran_booleans(sizeof(long), &booleans[0], &booleans[1]));
        CHECK_FAILS(MPI_Abi_set_fortran_info(MPI_INFO_NULL));
    }
    MPI_Get_hw_resource_info(&info);
    CHECK(info != MPI_INFO_NULL);
    MPI_Info_free(&info);

    MPIX_GPU_query_support(0, &found);
    CHECK(!found && !MPIX_Query_cuda_support() && !MPIX_Query_hip_support() && !MPIX_Query_ze_support());
}
#endif

int main(int argc, char **argv) {
    int provided;
    check_phase(0, 0);
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
    CHECK(provided >= MPI_THREAD_SERIALIZED);
    check_phase(1, 0);
    threads(provided);
    the_machine();
#ifdef UNDERWAY
    particulars();
#endif
    WITH_ERRORS_RETURNED {
        CHECK_ERROR(MPI_Query_thread(NULL), MPI_ERR_ARG);
        CHECK_ERROR(MPI_Get_processor_name(NULL, &provided), MPI_ERR_ARG);
    }
    MPI_Finalize();
    check_phase(1, 1);
    return 0;
}
