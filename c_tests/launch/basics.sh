# The launcher passes arguments, input, variables and statuses, and keeps lines whole.
# ours: it is our launcher.
# once: settings do not matter.
# shellcheck disable=SC2016
. "$SUITE/check.sh"

exits 0 mpiexec -np 1 printf '[%s]' 'a b' '$HOME' '*' '' && same "$(cat out)" '[a b][$HOME][*][]'
exits 0 mpiexec -l -genv A 1 -n 1 -env B 2 sh -c 'echo $A$B' : -n 1 -wdir / sh -c 'echo $A$B$PWD'
has out '^\[0\] 12$' '^\[1\] 1/$'
echo typed | exits 0 mpiexec -l -n 3 cat && same "$(cat out)" '[0] typed'
exits 0 mpiexec -n 8 sh -c 'printf a; sleep 0.05; echo b' && same "$(sort -u out)" ab
exits 7 mpiexec -n 2 sh -c 'exit $((PMI_RANK * 7))' && has err 'rank 1 .* status 7'
exits 127 mpiexec -n 2 ./absent && has err 'cannot run'
exits 2 mpiexec -n none true
exits 0 mpiexec -n 1 -bind-to none nproc && same "$(cat out)" "$(nproc)"
exits 0 mpiexec -n "$(nproc)" -ppn "$(nproc)" nproc && same "$(sort -u out)" 1

"$BUILD/bin/mpiexec" -n 2 sh -c 'trap "echo caught; exit 0" USR1; touch up.$PMI_RANK; while :; do sleep 0.05; done' >out 2>err &
eventually test -e up.0 -a -e up.1
kill -USR1 $!
wait $!
same "$(grep -c caught out)" 2
