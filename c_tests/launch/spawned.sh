# The lives of spawned jobs and of separate ones that connect, with our launcher, with Hydra and with none.
# SPAWNS sets how many children one parent has in a row.
# ours: Debian's MPICH cannot spawn.
# timeout: 120
. "$SUITE/check.sh"
export TMPDIR=$PWD

exits 0 "$PROGRAM" plain
exits 0 mpiexec -n 1 "$PROGRAM" plain "${SPAWNS:-80}"
if command -v mpiexec.hydra >/dev/null; then exits 0 mpiexec.hydra -iface lo -n 2 "$PROGRAM" plain 2; fi

rm -f finalized.0
exits 0 mpiexec -n 2 "$PROGRAM" late && has out 'the last word'
exits 7 mpiexec -n 1 "$PROGRAM" fail && has err 'spawned has ended with status 7'
exits nonzero mpiexec -n 1 "$PROGRAM" crash && has err 'killed by signal 6' 'rank 0 of job 1.*has died'

is_gone() { [[ ! -e /proc/$1 ]] || grep -q '^State:.Z' "/proc/$1/status"; }
"$PROGRAM" orphan >out 2>err || true
kill -CONT "$(cat launcher)" 2>/dev/null || true
eventually grep -q child out
eventually is_gone "$(awk '/child/ { print $2 }' out)"

mpiexec -n 2 "$PROGRAM" serve >served 2>&1 &
exits 0 mpiexec -n 3 "$PROGRAM" call
wait $! || fail "the server: $(cat served)"
way="in memory"
[[ ! ${MPIR_CVAR_NOLOCAL:-}${MPIR_CVAR_NUM_CLIQUES:-}${ACROSS_HOSTS:-} ]] || way=.
has out "3 met 2 $way" && has served "2 met 3 $way"
