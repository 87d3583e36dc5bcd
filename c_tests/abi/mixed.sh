# One job has a rank of each face, in every order.
# ours: no other MPI has several.
. "$SUITE/check.sh"
. "$SUITE/abi/faces.bash"

for face in "${FACES[@]}"; do build "$face" -O1 "$SUITE/abi/mixed.c" -o "$face"; done
exits 0 mpiexec -n 1 ./mpich : -n 1 ./standard : -n 1 ./openmpi
exits 0 mpiexec -n 1 ./openmpi : -n 2 ./mpich : -n 1 ./standard
exits 0 mpiexec -n 1 ./standard : -n 1 ./openmpi
