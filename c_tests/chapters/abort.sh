# MPI_Abort and the two handlers that abort end every rank, and the launcher fails.
# once: it needs no particular transport
. "$SUITE/check.sh"
read -ra wrapper <<<"${WRAP:-}"

exits 42 mpiexec -n 3 "${wrapper[@]}" "$PROGRAM" abort
lacks out survived
for handler in errors_are_fatal errors_abort; do
    exits nonzero mpiexec -n 3 "${wrapper[@]}" "$PROGRAM" $handler
    lacks out survived
done
