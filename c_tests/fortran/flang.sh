# mpifort builds the modules for flang once, and the Fortran tests pass with them. Set FLANG if it is not on PATH.
# ours: it is our wrapper.
# once: the transport does not matter.
# timeout: 180
. "$SUITE/check.sh"
[[ $MPIFORT ]] || skip "the build has no Fortran"
export MPICH_FC=${FLANG:-flang} XDG_CACHE_HOME=$PWD/cache
needs "$MPICH_FC"

# Without a cache, mpif.h still works.
touch file
printf '      %s\n' "include 'mpif.h'" 'call MPI_INIT(ierror)' 'call MPI_COMM_SIZE(MPI_COMM_WORLD, n, ierror)' \
    'if (n /= 2 .or. MPI_WTICK() > 0.01) error stop' 'call MPI_FINALIZE(ierror)' end >old.f
exits 0 env XDG_CACHE_HOME="$PWD/file" "$MPIFORT" old.f -o program && has err 'only mpif.h works'
exits 0 mpiexec -n 2 ./program

# Two wrappers that start together share one result.
"$MPIFORT" -showme:compile >first &
"$MPIFORT" -showme:compile >second
wait $!
same "$(cat first)" "$(cat second)"
same "$(find cache/underway -mindepth 1 -maxdepth 1 | wc -l)" 1

for name in module modern sections bridge; do
    "$MPIFORT" -O1 "$SUITE/fortran/$name.f90" -o program
    exits 0 mpiexec -n 2 ./program
done
"$MPIFORT" "$SUITE/faults/bindings.f90" -o program && exits 0 mpiexec -n 3 ./program
exits nonzero "$MPIFORT" -fdefault-integer-8 -c old.f && has err MPI_NEEDS_4_BYTE_INTEGERS
