# Over any network a long message is copied at neither end, and over verbs its buffer is registered once.
# ours: the report is ours.
. "$SUITE/check.sh"
[[ ${MPIR_CVAR_NOLOCAL:-} == 1 ]] || skip "this needs a network between all ranks"

export MPIR_CVAR_PROGRESS_REPORT=1
exits 0 mpiexec -n 2 "$PROGRAM" 262144 10 heap
read -r sent received direct < <(sed -nE 's/.*: ([0-9]+) bytes sent, ([0-9]+) received; ([0-9]+) of them.*/\1 \2 \3/p' err)
# The rest are packets without data, and the gaps before TCP's payloads.
((direct >= 10 * 262144 && direct % 262144 == 0 && sent + received - direct < 40000)) || fail "some bytes were copied"
[[ ${UCX_NET_DEVICES:-} == rxe0:1* ]] || exit 0

# That is one at each rank.
exits 0 mpiexec -n 2 "$PROGRAM" 1048576 "${SENDS:-20}" heap && has err '; 2 registrations'
exits 0 mpiexec -n 2 "$PROGRAM" 1048576 4 static && has err '; 2 registrations'
cc -xc -Wall -Wextra -Werror -shared -fPIC "$SUITE/net/no_watch.h" -o no_watch.so
export LD_PRELOAD=$PWD/no_watch.so
for memory in mpi persistent; do
    exits 0 mpiexec -n 2 "$PROGRAM" 262144 4 "$memory" && has err '; 2 registrations'
done
exits 0 mpiexec -n 2 "$PROGRAM" 262144 4 heap && has err '; 0 of them with no copy' && lacks err registrations
