# Jobs run in tight places and rough conditions, and a limit that is reached is named.
# ours: these are promises of ours.
# timeout: 300
. "$SUITE/check.sh"

"$MPICC" -O1 -I"$SUITE" "$SUITE/soak/random.c" -o random -pthread
if "$PROGRAM" true; then exits 0 mpiexec -n 2 "$PROGRAM" ./random 1 60; fi
(ulimit -n 1024 && exits 0 mpiexec -n 64 ./random 2 8)
(ulimit -n 64 && exits nonzero mpiexec -n 64 ./random 2 8 && has err 'ulimit -n')
(ulimit -f 64 && exits nonzero mpiexec -n 2 ./random 2 8 && has err 'ulimit -f')

# shellcheck disable=SC2016
confined='mount -t tmpfs -o ro none /dev/shm && hostname no.such.host.invalid && exec "$0" -n 3 ./random 3 30'
if unshare -rmu true 2>/dev/null; then exits 0 unshare -rmu sh -c "$confined" "$BUILD/bin/mpiexec"; fi

# Two jobs run side by side, under a storm of signals, and one rank is stopped again and again.
mpiexec -n 2 ./random 4 150 >other 2>&1 &
other=$!
STORM=1 "$BUILD/bin/mpiexec" -n 3 ./random 5 150 >out 2>err &
job=$!
while victim=$(cut -sd' ' -f2 "/proc/$job/task/$job/children" 2>/dev/null); do
    if kill -STOP "$victim" 2>/dev/null; then sleep 0.02 && kill -CONT "$victim" 2>/dev/null; fi || true
    sleep 0.02
done
wait "$job" || fail "the stormy job failed"
wait "$other" || fail "the other job failed: $(cat other)"
