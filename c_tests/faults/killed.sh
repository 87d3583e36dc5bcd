# Jobs recover from SIGKILL at random moments, and end well. RUNS is their number, and SEED the first one's.
# ours: the launcher's option is ours.
# timeout: 120
. "$SUITE/check.sh"

for ((seed = ${SEED:-1}; seed < ${SEED:-1} + ${RUNS:-12}; seed++)); do
    ranks=$((4 + seed % 5)) deaths=$((1 + seed % 3))
    exits 0 mpiexec --with-ft ulfm -timeout 30 -n $ranks "$PROGRAM" $seed $deaths
    has out '^[0-9]+ are left$'
    same "$(grep -c 'killed by signal 9 .*, and the job goes on$' err)" $((ranks - $(cut -d' ' -f1 out)))
done

"$BUILD/bin/mpicc" "$SUITE/../examples/survivor.c" -o survivor
exits 0 mpiexec -n 4 ./survivor
heat=$(sed -n 's/^4 ranks are left, //p' out)
for victim in 0 2; do exits 0 mpiexec -disable-auto-cleanup -n 4 ./survivor $victim && has out "^3 ranks are left, $heat$"; done
exits 137 mpiexec -n 4 ./survivor 1
