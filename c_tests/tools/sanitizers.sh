# The sanitizers find no fault in a correct program, and still find the program's own.
# ours: it is about our library.
# once: it takes seconds.
. "$SUITE/check.sh"

echo 'int main(void) { return 0; }' >empty.c
for sanitizer in address thread; do
    if ! cc -fsanitize=$sanitizer empty.c -o empty || ! ./empty; then skip "-fsanitize=$sanitizer does not work here"; fi
    for compiler in "$MPICC" $(command -v mpicc.mpich); do
        "$compiler" -g -fsanitize=$sanitizer -I"$SUITE" -xc "$SUITE/tools/traffic.h" -xnone -o traffic -pthread
        exits 0 mpiexec -n 2 ./traffic
        same "$(cat out err)" ""
    done
done

printf '#include <mpi.h>\n#include <stdlib.h>\nint main(void) { for (int n = MPI_Init(0, 0); n < 9; n++) *(volatile char *)malloc(1) = 1; return MPI_Finalize(); }\n' >leaky.c
"$MPICC" -fsanitize=address leaky.c -o leaky
exits nonzero mpiexec -n 1 ./leaky && has err 'leak of [89] byte'
