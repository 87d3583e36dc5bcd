# Programs that are linked with Intel MPI's Fortran library run. Set I_MPI_ROOT to where that is installed.
# ours: it is about what our library exports.
# once: the transport does not matter.
. "$SUITE/check.sh"
needs gfortran
[[ -e ${I_MPI_ROOT:-}/lib/libmpifort.so.12 ]] || skip "I_MPI_ROOT is not set"
link=(-L"$I_MPI_ROOT/lib" "-Wl,-rpath,$I_MPI_ROOT/lib" -lmpifort -lmpi)
modules=("$I_MPI_ROOT"/include/mpi/gfortran/11.*)

cat >body.f90 <<'END'
  integer :: error, rank, sum, got, graph, sources, targets
  integer(MPI_ADDRESS_KIND) :: bound
  logical :: flag
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  sum = rank + 1
  call MPI_Allreduce(MPI_IN_PLACE, sum, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  if (sum /= 3) error stop 'in place'
  call MPI_Sendrecv(rank, 1, MPI_INTEGER, 1 - rank, 7, got, 1, MPI_INTEGER, 1 - rank, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
  if (got /= 1 - rank .or. any(MPI_STATUS_IGNORE == 7)) error stop 'ignored status'
  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, bound, flag, error)
  if (.not. flag .or. bound < 32767 .or. bound > huge(rank)) error stop 'attribute'
  call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [1 - rank], MPI_UNWEIGHTED, 1, [1 - rank], MPI_UNWEIGHTED, &
                                      MPI_INFO_NULL, .false., graph, error)
  call MPI_Dist_graph_neighbors_count(graph, sources, targets, flag, error)
  if (flag) error stop 'unweighted'
  call MPI_Finalize(error)
END
for face in "include 'mpif.h'" "use mpi"; do
    printf '%s\n' "$face" "include 'body.f90'" end >main.f90
    gfortran -ffree-line-length-none -I"${modules[0]}" -I"$I_MPI_ROOT/include" main.f90 -o main "${link[@]}"
    exits 0 mpiexec -n 2 ./main
    exits 0 "$BUILD/bin/underway" check main
done

# Only Intel's compilers read its mpi_f08 module, so this makes the calls that they would.
cat >f08.c <<'END'
#include "check.h"
typedef struct { void *start; long bytes, offset, flags, rank, reserved, extent, stride, lower; } Array;
#define ARRAY(name) &(Array){name, sizeof *name, 0, 5, 1, 0, LENGTH(name), sizeof *name, 1}
void mpi_init_f08_(int *), mpi_finalize_f08_(int *), mpi_op_create_f08_(MPI_User_function *, int *, int *, int *);
void mpi_allreduce_f08ts_(Array *, Array *, int *, int *, int *, int *, int *);
void mpi_info_set_f08_(int *, const char *, const char *, int *, size_t, size_t);
void mpi_comm_get_attr_f08_(int *, int *, MPI_Aint *, int *, int *);

static void join(void *in, void *inout, int *count, MPI_Datatype *type) {
    CHECK_EQ(*type, MPI_INTEGER);
    for (int at = 0; at < *count; at++) (*(int **)inout)[at] += 10 * (*(int **)in)[at];
}

int main(void) {
    int error, op, flag = 0, world = MPI_COMM_WORLD, type = MPI_INTEGER, key = MPI_TAG_UB + 1, two = 2;
    MPI_Aint bound;
    mpi_init_f08_(&error);
    MPI_Comm_rank(world, &rank);
    int whole[] = {rank + 1, rank + 3}, result[2];
    mpi_op_create_f08_(join, &flag, &op, &error);
    mpi_allreduce_f08ts_(ARRAY(whole), ARRAY(result), &two, &type, &op, &world, &error);
    CHECK(result[0] == 12 && result[1] == 34);
    mpi_comm_get_attr_f08_(&world, &key, &bound, &flag, &error);
    CHECK(flag && bound >= 32767 && bound <= INT32_MAX);
    MPI_Info info;
    char value[8];
    MPI_Info_create(&info);
    mpi_info_set_f08_(&info, "key  ", "value", &error, 5, 5);
    MPI_Info_get(info, "key", 7, value, &flag);
    CHECK(flag && strcmp(value, "value") == 0);
    mpi_finalize_f08_(&error);
    return error;
}
END
cc -I"$SUITE" -I"$I_MPI_ROOT/include" f08.c -o f08 "${link[@]}"
exits 0 mpiexec -n 2 ./f08
