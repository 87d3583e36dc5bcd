# A debugger finds the ranks in the launcher's MPIR table, and --gdb runs one rank under gdb.
# ours: the launcher is ours.
# once: the transport plays no part.
. "$SUITE/check.sh"
needs gdb
gdb -batch -ex run true 2>&1 | grep -q 'exited normally' || skip "gdb may not trace a process"

table='*(char **)&MPIR_proctable'
exits 0 gdb -batch -ex 'set language c' -ex 'break MPIR_Breakpoint' -ex run -ex 'set language c' \
    -ex 'printf "%d ranks\n", *(int *)&MPIR_proctable_size' \
    -ex "printf \"entry 1: %d %s\\n\", *(int *)($table + 40), *(char **)($table + 32)" -ex continue \
    --args "$BUILD/bin/mpiexec" -n 3 "$PROGRAM"
has out '^3 ranks' "^entry 1: $(sed -n 's/^rank 1 is process //p' out) .*/debuggers$"

printf '%s\n' 'break debuggers.c:10' run 'print me + 40' continue quit >commands
exits 0 mpiexec -n 3 --gdb 2 "$PROGRAM" <commands
has out '= 42$' '^rank 0 is' 'rank 2 is'
exits nonzero mpiexec -n 2 --gdb 2 "$PROGRAM" && has err 'names rank 2'
