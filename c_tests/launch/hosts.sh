# Jobs across hosts, with a stand-in for ssh: what reaches the ranks, how failures are named, and that nothing is left.
# ours: it is our launcher.
# once: it sets its own variables.
# shellcheck disable=SC2016
. "$SUITE/check.sh"

# As a login does, it drops the variables, the folder and `nohup`, prints a banner, and hands its words to a shell.
mkdir bin
cat >bin/ssh <<'END'
#!/bin/bash
while [[ $1 == -* ]]; do shift; done
echo "${ON:-launcher} $1" >>"${0%/*}/logins"
[[ $1 == down ]] && echo "ssh: connect to host down: No route to host" >&2 && exit 255
[[ $1 == old ]] && printf '\nThis is the agent of Underway 0.0.1\n' && exec cat
[[ $1 == slow ]] && exec cat >/dev/null 3>&1
printf 'Welcome to %s' "$1"
cd / && exec env -i --default-signal=HUP ON="$1" SSH_HOST="$1" PATH=/usr/bin:/bin sh -c "${*:2}"
END
chmod +x bin/ssh
export PATH=$PWD/bin:$PATH UCX_NET_DEVICES=lo
sorted() { sort out | paste -sd,; }

exits 0 mpiexec -hosts a:2,localhost,b:2 sh -c 'echo $PMI_RANK@${ON:-here}.$MPI_LOCALRANKID'
same "$(sorted)" '0@a.0,1@a.1,2@here.0,3@b.0,4@b.1'
exits 0 mpiexec -n 1 -host b sh -c 'echo one@$ON' : -n 1 -host a -x V=1 sh -c 'echo two@$ON$V'
same "$(sorted)" 'one@b,two@a1'
exits 0 mpiexec -hosts a,b --use-hwthread-cpus --map-by ppr:1:hwthread --report-bindings nproc
same "$(sort -u out) $(wc -l <out) $(grep -c 'bound to CPUs' err)" "1 $((2 * $(nproc))) $((2 * $(nproc)))"

odd=$'a "b" \'c\' $HOME `d`; \\ \n \xe9'
mkdir "$odd" && ln -s "$BUILD" "my 'tree' \$x"
ODD=$odd exits 0 env -C "$odd" "$BUILD/bin/mpiexec" -prefix "$PWD/my 'tree' \$x" -hosts a \
    sh -c 'printf "%s|" "$ODD" "${PWD##*/}" "$@"' - "$odd" ''
same "$(cat out)" "$odd|$odd|$odd||"

# A tree of three levels, in which nobody starts more than two agents.
: >bin/logins
exits 0 mpiexec -hosts 'n[01-10]' -branch-count 2 "$PROGRAM" && same "$(grep -c ' of 10$' out)" 10
same "$(cut -d' ' -f1 bin/logins | sort | uniq -c | awk '$1 > 2')" '' && same "$(wc -l <bin/logins)" 10
exits 0 mpiexec -hosts a,b,c -branch-count 1 seq 300000 && same "$(sort -n out | uniq -c | awk '$1 == 3' | wc -l)" 300000
same "$(mpiexec -hosts a,b -branch-count 1 yes 2>/dev/null | head -n 1)" y

seq 200000 >numbers
exits 0 mpiexec -hosts a,localhost,b -stdin all cksum <numbers && same "$(uniq -c out | xargs)" "3 $(cksum <numbers)"
yes | exits 0 mpiexec -hosts a,b -stdin 1 head -n 1 && same "$(cat out)" y

exits 1 mpiexec -hosts a,down -branch-count 1 true
same "$(cat err)" 'mpiexec: cannot start an agent on down: ssh: connect to host down: No route to host'
exits 1 mpiexec -hosts a -prefix /no/such true && has err '^mpiexec: cannot start an agent on a: .*/no/such.*-prefix$'
exits 1 mpiexec -hosts old true && has err '^mpiexec: old has Underway 0.0.1 in '
exits 127 mpiexec -hosts a ./absent && has err '^mpiexec: a: cannot run ./absent'
exits 139 mpiexec -hosts a,b sh -c 'ulimit -c 0; test $ON = a || kill -SEGV $$; sleep 60'
has err '^mpiexec: rank 1 .* on b was killed by signal 11'

exits 0 nohup "$BUILD/bin/mpiexec" -hosts a sh -c 'kill -HUP $$; echo alive' && has out alive

exits 0 mpiexec -hosts a,b "$PROGRAM" spawn && same "$(sorted)" 'child 0 on c,child 1 on c,child 2 on a,found on b'

# starts OPTION...: a job in the background, whose ranks leave their process ids and their agents' in files.
starts() {
    rm -f pids.*
    "$BUILD/bin/mpiexec" -hosts a,b -branch-count 1 "$@" sh -c 'echo $$ $PPID >draft.$ON; mv draft.$ON pids.$ON; exec sleep 60' \
        >out 2>err &
    job=$!
    eventually test -e pids.a -a -e pids.b
    read -r _ agent <pids.b
}
ends() { status=0 && { wait "$job" 2>/dev/null || status=$?; } && same "$status" "$1"; }
are_gone() {
    local pid pids
    read -ra pids < <(cat "$@" | xargs)
    for pid in "${pids[@]}"; do ! grep -qs 'State:.[^Z]' "/proc/$pid/status" || return; done
}
starts && "$BUILD/bin/underway" status "$agent" >said && has said '^ranks 0-1 \(pids [0-9]+, [0-9]+\) on a, b: running'
kill -KILL "$job" && ends 137 && eventually are_gone pids.*
starts && kill -TERM "$job" && ends 143 && eventually are_gone pids.*
starts && kill -KILL "$agent" && ends 1 && has err 'lost the agent on b' && eventually are_gone pids.*
# A stopped agent is as silent as one behind a cut link.
starts -genv MPIR_CVAR_LINK_TIMEOUT 1 && kill -STOP "$agent" && ends 1 && has err 'b has not answered for 1 s'
eventually are_gone pids.*

"$BUILD/bin/mpiexec" -hosts a,slow true >out 2>err &
job=$!
shows() { "$BUILD/bin/underway" status "$job" 2>&1 | grep -q 'waiting for the agents on slow$'; }
eventually shows && kill -TERM "$job" && ends 143 && has err 'interrupted while waiting for the agents on slow'

# A launcher that a debugger holds at MPIR_Breakpoint keeps its agents.
if gdb -batch -ex run true 2>&1 | grep -q 'exited normally'; then
    MPIR_CVAR_LINK_TIMEOUT=1 exits 0 gdb -batch -ex 'set language c' -ex 'break main' -ex run -ex 'set language c' \
        -ex 'set *(int *)&MPIR_being_debugged = 1' -ex 'break MPIR_Breakpoint' -ex continue -ex 'shell sleep 2' -ex continue \
        --args "$BUILD/bin/mpiexec" -hosts a,b sh -c 'sleep 3; echo done on $ON'
    has out 'done on a' 'done on b' 'exited normally'
fi
