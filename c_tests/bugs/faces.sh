# Ranks of different faces are checked together.
# ours: no other MPI has several.
# once: the transport plays no part.
. "$SUITE/check.sh"
. "$SUITE/abi/faces.bash"
export PROGRAM=checked

for face in "${FACES[@]}"; do build "$face" -g -w "$SUITE/bugs/checked.c" -o "$face"; done
exits 0 mpiexec --check -n 1 ./mpich right : -n 1 ./standard right : -n 1 ./openmpi right && lacks err .
exits 1 mpiexec --check -n 1 ./openmpi messages : -n 1 ./standard messages
has err 'sent as MPI_INT and received as MPI_FLOAT' "MPI_Send at $(at 'send int')" "MPI_Recv at $(at 'receive float')"
exits 1 mpiexec --check -n 1 ./mpich collectives : -n 1 ./openmpi collectives
has err 'the types of a collective differ' "MPI_Bcast with root 0 at $(at bcast)"
