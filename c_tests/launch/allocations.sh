# In a batch job, mpiexec takes its hosts and its ranks from the allocation, and hands over to srun or Hydra.
# ours: it is our launcher.
# once: settings do not matter.
. "$SUITE/check.sh"

mkdir slurm hydra
# shellcheck disable=SC2016
printf '#!/bin/sh\necho "${0##*/} $* $GIVEN"\n' | tee slurm/srun >hydra/mpiexec.hydra
chmod +x slurm/* hydra/*
# launches FOLDERS 'VARIABLE=VALUE;...' ARGUMENTS...
launches() {
    IFS=';' read -ra variables <<<"$2"
    exits "${STATUS:-0}" env PATH="$1" "${variables[@]}" "$BUILD/bin/mpiexec" "${@:3}"
}
both=$PWD/slurm:$PWD/hydra
slurm="SLURM_JOB_ID=9;SLURM_JOB_NODELIST=me,n[08-09];SLURM_TASKS_PER_NODE=2(x2),1;SLURMD_NODENAME=me"
launches "$both" "$slurm" -genv GIVEN yes ./program a
has out '^srun --mpi=pmi2 --ntasks=5 --nodes=3 .*/underway exec ./program a yes$'
launches "$both" "$slurm" -n 2 -ppn 1 -bind-to core ./program && has out 'ntasks=2 --nodes=2 --ntasks-per-node=1 --cpu-bind=cores'
launches "$both" "$slurm" -n 6 ./program && has out ' --overcommit '
launches "$both" "$slurm" -n 2 ./one : -n 3 ./two && has out '^mpiexec.hydra -hosts [^,]*:2,n08:2,n09:1 .*exec ./two'
launches "$PWD/hydra" "$slurm" ./program && has out '^mpiexec.hydra .* -n 5 '
STATUS=nonzero launches "$PWD/slurm" "$slurm" -n 2 ./one : -n 3 ./two && has err 'srun cannot be given several programs'

launches "$both" "$slurm" -n 2 /bin/echo here && same "$(cat out)" $'here\nhere'
launches "$both" "$slurm;SLURM_STEP_NUM_TASKS=5" /bin/echo here && same "$(cat out)" here
launches "$both" "SLURM_JOB_ID=9;SLURM_JOB_NODELIST=localhost;SLURM_TASKS_PER_NODE=3" /bin/echo here && same "$(wc -l <out)" 3

printf 'a\nb\na\r\nb\nb\n' >pbs
printf 'a 2 all.q@a UNDEFINED\nb 3 all.q@b 0,1\n' >sge
for allocation in PBS_NODEFILE=pbs PE_HOSTFILE=sge LSB_DJOB_HOSTFILE=pbs 'LSB_MCPU_HOSTS=a 2 b 3'; do
    launches "$both" "$allocation" ./program && has out '^mpiexec.hydra -hosts a:2,b:3 -n 5 .*/underway exec ./program'
done
launches "$both" PBS_NODEFILE=pbs -hosts c,d ./program && has out ' -hosts c,d -n 2 '
STATUS=nonzero launches "$both" PBS_NODEFILE=gone ./program && has err 'cannot read gone'
