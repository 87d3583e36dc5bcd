# A rank or the launcher is killed at a random moment. The job ends, says who died, and leaves nothing. KILLS sets how often.
# ours: the messages are ours.
# timeout: 900
. "$SUITE/check.sh"

"$MPICC" -O1 -I"$SUITE" "$SUITE/soak/random.c" -o random -pthread
# Only the first job's ranks are watched here.
export WITHOUT=spawn
# On a terminal, the launcher has one more child, which keeps its name.
children() { tr ' ' '\n' <"/proc/$job/task/$job/children" | while read -r pid; do grep -qsx random "/proc/$pid/comm" && echo "$pid"; done; }
started() { mapfile -t ranks < <(children) && ((${#ranks[@]} == 4)); }
before=$(ls /dev/shm)
gone() {
    local pid
    for pid in "${ranks[@]}"; do ! grep -qs 'State:.[^Z]' "/proc/$pid/status" || return; done
}

for ((turn = 0; turn < ${KILLS:-6}; turn++)); do
    "$BUILD/bin/mpiexec" -n 4 ./random "$turn" 1000000 >out 2>err &
    job=$! status=0
    eventually started
    sleep "0.$((RANDOM % 2))$((RANDOM % 10))$((RANDOM % 10))"
    victim=${ranks[RANDOM % 4]}
    ((turn % 6 == 5)) && victim=$job
    kill -KILL "$victim"
    wait "$job" 2>/dev/null || status=$?
    same "$status" 137
    [[ $victim == "$job" ]] || has err "rank [0-3] \(pid $victim\) on .* was killed by signal 9"
    eventually gone
done
same "$(ls /dev/shm)" "$before"
