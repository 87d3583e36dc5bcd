// A thread with a small stack can do everything with a datatype that is nested as deeply as is allowed.
// ours: the depth is our limit.
// variant: RUST_MIN_STACK=262144
#include "chapters/files.h"
#include <pthread.h>

enum { LEVELS = 1000, INTS = 2 * LEVELS + 1, SPAN = 2 * INTS };

// Every other int. Each level has one before the level below, and one after it. A mixed type calls some of them floats.
static MPI_Datatype nest(MPI_Datatype last) {
    MPI_Datatype type = MPI_INT, outer;
    for (int level = 0; level < LEVELS; level++, type = outer) {
        MPI_Aint places[] = {0, 8, 16 * (level + 1)};
        MPI_Type_create_struct(3, (int[]){1, 1, 1}, places, (MPI_Datatype[]){MPI_INT, type, last}, &outer);
        if (level > 0) MPI_Type_free(&type);
    }
    MPI_Type_commit(&type);
    return type;
}

static int spread[SPAN], dense[INTS], found[SPAN];

static void check_found(int count, int times) {
    for (int at = 0; at < SPAN; at++) CHECK_EQ(found[at], at % 2 || at / 2 >= count ? 0 : times * spread[at]);
    memset(found, 0, sizeof found);
}

static void messages(MPI_Datatype type) {
    MPI_Status status;
    MPI_Aint position = 0;
    int elements, at = 0;
    MPI_Sendrecv(spread, 1, type, right(), 0, found, 1, type, left(), 0, MPI_COMM_WORLD, &status);
    check_found(INTS, 1);
    MPI_Sendrecv(dense, LEVELS + 1, MPI_INT, right(), 0, found, 1, type, left(), 0, MPI_COMM_WORLD, &status);
    check_found(LEVELS + 1, 1);
    MPI_Get_elements(&status, type, &elements);
    CHECK_EQ(elements, LEVELS + 1);
    // As in MPICH, its face counts whole datatypes here.
    MPI_Status_set_elements(&status, type, LEVELS);
    CHECK_EQ(count_of(&status, MPI_INT), BY_ABI(INTS, 1, 1) * LEVELS);
    MPI_Pack(spread, 1, type, found, sizeof found, &at, MPI_COMM_WORLD);
    CHECK(!memcmp(found, dense, sizeof dense));
    memset(found, 0, sizeof found);

    char *external = allocate(sizeof dense);
    MPI_Pack_external("external32", spread, 1, type, external, sizeof dense, &position);
    MPI_Unpack_external("external32", external, position, &(MPI_Aint){0}, found, 1, type);
    check_found(INTS, 1);
    free(external);
}

static void one_sided(MPI_Datatype type) {
    MPI_Win window;
    MPI_Win_create(found, sizeof found, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(spread, 1, type, right(), 0, 1, type, window);
    MPI_Win_fence(0, window);
    MPI_Accumulate(dense, INTS, MPI_INT, right(), 0, 1, type, MPI_SUM, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    check_found(INTS, 2);
}

static void in_file(MPI_Datatype type, const char *representation) {
    MPI_File file = scratch_file("deep");
    MPI_Request request;
    MPI_File_set_view(file, rank * sizeof spread, type, type, representation, MPI_INFO_NULL);
    MPI_File_write_at_all(file, 0, spread, 1, type, MPI_STATUS_IGNORE);
    MPI_File_iread_at(file, 0, found, 1, type, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    check_found(INTS, 1);
}

static void *work(void *unused) {
    MPI_Datatype uniform = nest(MPI_INT), mixed = nest(MPI_FLOAT);
    for (int at = 0; at < INTS; at++) spread[2 * at] = dense[at] = at + 1, spread[2 * at + 1] = -1;
    messages(uniform), messages(mixed);
    one_sided(uniform);
    in_file(uniform, "native"), in_file(mixed, "external32");
    MPI_Type_free(&uniform), MPI_Type_free(&mixed);
    return unused;
}

int main(void) {
    pthread_attr_t small;
    pthread_t thread;
    start_with(MPI_THREAD_SERIALIZED);
    pthread_attr_init(&small);
    CHECK(!pthread_attr_setstacksize(&small, 128 << 10) && !pthread_create(&thread, &small, work, NULL));
    pthread_join(thread, NULL);
    return finish();
}
