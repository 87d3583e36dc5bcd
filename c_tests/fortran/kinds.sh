# mpif.h is standard Fortran. Under a flag that changes kinds, each binding gives right results or fails with the cause.
# ours: the files and the wrapper are ours.
# once: settings do not matter.
. "$SUITE/check.sh"
[[ $MPIFORT ]] || skip "the build has no Fortran"

# The argument's name must not hide an intrinsic that mpif.h needs.
printf '      %s\n' 'subroutine user(kind)' 'implicit none' 'integer kind' "include 'mpif.h'" 'kind = MPI_SUCCESS' end |
    tee fixed.f >free.f90
for standard in f95 f2003 f2008; do "$MPIFORT" -std=$standard -pedantic -Wall -Werror -fsyntax-only fixed.f free.f90; done
# Fortran 2018 has made COMMON obsolescent, which is only a warning.
exits 0 "$MPIFORT" -std=f2018 -fsyntax-only fixed.f free.f90

# write_program BINDING KIND_OF_ARGUMENTS
write_program() {
    cat >main.f90 <<END
program main
  $1
  integer$2 :: e, ranks = -1, total = 1
  integer(MPI_ADDRESS_KIND) :: base = 2_MPI_ADDRESS_KIND**40
  real :: times(4)
  call MPI_Init(e)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, e)
  call MPI_Allreduce(MPI_IN_PLACE, total, ranks - total, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, e)
  if (ranks /= 2 .or. total /= 2) error stop 'wrong counts'
  times = [MPI_Wtick(), PMPI_Wtick(), MPI_Wtime(), PMPI_Wtime()]
  if (.not. all(times(:2) > 1e-12 .and. times(:2) < 1e-2)) error stop 'wrong tick'
  if (.not. (times(3) > 1e-9 .and. times(3) <= times(4) .and. times(4) < 1e10)) error stop 'wrong time'
  if (PMPI_Aint_diff(PMPI_Aint_add(base, base), base) /= base) error stop 'wrong address'
  call MPI_Finalize(e)
end program
END
}
works() { "$MPIFORT" "$@" main.f90 -o main && exits 0 mpiexec -n 2 ./main; }
refused() { exits nonzero "$MPIFORT" "$1" -fsyntax-only main.f90 && has err "note: $1 " "${@:2}"; }

for binding in "include 'mpif.h'" 'use mpi' 'use mpi_f08'; do
    write_program "$binding" ''
    works -fdefault-real-8
    works -freal-4-real-8
    refused -fdefault-integer-8
    refused -finteger-4-integer-8
    for flag in -freal-8-real-16 -freal-8-real-4; do
        if [[ $binding == use* ]]; then works $flag; else refused $flag mpi_needs_8_byte_real_8; fi
    done
    write_program "$binding" '(MPI_INTEGER_KIND)'
    works -fdefault-integer-8 --explicit-kinds
done

# Build systems call the compiler without the wrapper.
exits nonzero gfortran -I"$BUILD/include" -fdefault-integer-8 -fsyntax-only fixed.f && has err mpi_needs_4_byte_integers
exits nonzero "$MPIFORT" --explicit-kinds -finteger-4-integer-8 -fsyntax-only fixed.f && has err mpi_needs_4_byte_integers
