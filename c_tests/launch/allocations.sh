# In a batch job, mpiexec takes its hosts and its ranks from the allocation, and the system's own starter runs the agents.
# ours: it is our launcher.
# once: settings do not matter.
# shellcheck disable=SC2016
. "$SUITE/check.sh"
needs ip unshare

if [[ ! ${INSIDE:-} ]]; then
    unshare -rnu true 2>/dev/null || skip "namespaces cannot be made"
    INSIDE=1 exec unshare -rnu bash "$0"
fi
ip link set lo up && hostname me

# One stand-in for all starters. It runs its command under each host name that its options give.
cat >starter <<'END'
#!/bin/bash
[[ $1 == resource ]] && exec echo '{"execution": {"nodelist": ["a", "b"], "R_lite": [{"rank": "0-1", "children": {"core": "0-1"}}]}}'
echo "${0##*/} $*" >>asked
[[ ${REFUSE:-} ]] && exit 1
until [[ $1 == */underway ]]; do
    case $1 in --nodelist=*) hosts=${1#*=} ;; --requires=*) hosts=${1#*:} ;; [ab] | a[,\ ]b) hosts=$1 ;; esac
    shift
done
[[ $0 == */pbs_tmrsh ]] && unset UNDERWAY_TICKET GIVEN
for host in ${hosts//,/ }; do SLURMD_NODENAME=$host unshare -u sh -c 'hostname $0 && exec "$@"' "$host" "$@" & done
wait
END
chmod +x starter
for name in srun aprun pbs_tmrsh blaunch qrsh flux; do mkdir "$name" && cp starter "$name/$name"; done
# launches STARTER 'VARIABLE=VALUE;...' OPTION...
launches() {
    IFS=';' read -ra variables <<<"$2"
    : >asked
    exits "${STATUS:-0}" env PATH="$PWD/$1:/usr/bin:/bin" HOME="$PWD" GIVEN=. "${variables[@]}" "$BUILD/bin/mpiexec" "${@:3}" \
        sh -c 'echo $PMI_RANK$GIVEN$(hostname)$UNDERWAY_TICKET'
}
placed() { same "$(sort out | xargs)" "$1"; }

slurm="SLURM_JOB_ID=9;SLURM_JOB_NODELIST=me,n[08-09];SLURM_TASKS_PER_NODE=2(x2),1;SLURMD_NODENAME=me"
launches srun "$slurm" && placed '0.me 1.me 2.n08 3.n08 4.n09'
has asked '^srun .* --nodes=3 --ntasks=3 --nodelist=me,n08,n09 .*/underway agent --call$'
launches srun "$slurm" -n 2 -ppn 1 -branch-count 1 -iface lo -localhost 127.0.0.1 -port-range 5000-5009 && placed '0.me 1.n08'
launches srun "$slurm" -hosts n09 && placed 0.n09
launches srun "$slurm" -n 2 && placed '0.me 1.me' && same "$(cat asked)" ''
launches srun "$slurm;SLURM_STEP_NUM_TASKS=5" && placed 0.me
STATUS=1 launches srun "$slurm;REFUSE=1" && has err 'srun has ended without starting the agents on me, n08, n09$'

printf 'a\nb\na\r\nb\nb\n' >pbs
printf 'a 2 all.q@a UNDEFINED\nb 3 all.q@b 0,1\n' >sge
while read -r name allocation; do
    launches "$name" "$allocation" </dev/null && placed '0.a 1.a 2.b 3.b 4.b' && has asked "^$name "
done <<'END'
pbs_tmrsh PBS_NODEFILE=pbs
aprun PBS_NODEFILE=pbs
qrsh PE_HOSTFILE=sge
blaunch LSB_DJOB_HOSTFILE=pbs
blaunch LSB_MCPU_HOSTS=a 2 b 3
END
same "$(find . -name '.underway-*')" ''
launches flux FLUX_URI=local:// && placed '0.a 1.a 2.b 3.b'
STATUS=nonzero launches pbs_tmrsh PBS_NODEFILE=gone && has err 'cannot read gone'
