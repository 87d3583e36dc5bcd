# A selection is obeyed or the job does not start. Unauthenticated callers at a job's ports do not stop it.
# ours: the selection is stricter than MPICH's.
# once: it sets its own variables.
. "$SUITE/check.sh"
needs ss

export MPIR_CVAR_NOLOCAL=1 UCX_NET_DEVICES=lo
refuses() {
    exits nonzero mpiexec "${@:2}" "$PROGRAM"
    has err "$1"
}
refuses 'UCX_NET_DEVICES=nosuch0 names nosuch0' -n 2 -x UCX_NET_DEVICES=nosuch0 && has err '^  lo \(tcp\)'
refuses 'UCX_TLS=sm,self .* leave no route' -n 2 -x UCX_TLS=sm,self
refuses 'unknown transport tpc' -n 2 -x UCX_TLS=tpc
refuses 'ranks disagree on who shares memory' -n 1 "$PROGRAM" : -n 1 -env MPIR_CVAR_NOLOCAL 0
exits 0 mpiexec -n 2 -x 'UCX_TLS= self , tcp ,cuda_copy' -x MPIR_CVAR_NOLOCAL=0 -x MPIR_CVAR_DEBUG_SUMMARY=1 -x MPIR_CVAR_PROGRESS_REPORT=1 "$PROGRAM"
has err 'tcp over lo' 'lo: 1677[0-9]{4} bytes sent'

# Starts a job, and lists the ports that it listens on.
begin() {
    rm -f stop out
    mpiexec -n 2 "$@" "$PROGRAM" stop >out 2>err &
    eventually grep -qs pid out
    ports=$(ss -Hltnp4 | grep "pid=$(sed -n '1s/pid //p' out)," | sed -E 's/.*127.0.0.1:([0-9]+) .*/\1/')
}
begin -x MPIR_CVAR_NOLOCAL=0
touch stop && wait $!
same "$ports" ""

begin
[[ $ports ]] || fail "the job has no port"
for ((turn = 0; turn < 300; turn++)); do
    exec {socket}<>"/dev/tcp/127.0.0.1/$ports"
    if ((turn % 3 == 0)); then head -c $((turn / 3)) /dev/urandom 1>&"$socket" 2>/dev/null || true; fi
done
touch stop
wait $! || fail "unknown callers stopped the job"
