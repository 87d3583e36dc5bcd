# Memcheck finds no fault and no leak in a correct program, whether it watches both ranks or one.
# ours: it is about our library.
# once: it takes seconds.
. "$SUITE/check.sh"
needs valgrind

"$MPICC" -O1 -I"$SUITE" -xc "$SUITE/tools/traffic.h" -xnone -o traffic -pthread
# Reading the names of inlined functions takes longer than the run.
watched=(valgrind -q --error-exitcode=9 --leak-check=full --fair-sched=yes --read-inline-info=no ./traffic)
exits 0 mpiexec -n 2 "${watched[@]}"
exits 0 mpiexec -n 1 ./traffic : -n 1 "${watched[@]}"
