# A task of a launcher that has no PMI stops, and names the launcher. A batch script can run a program alone.
# ours: it is our launcher.
# once: settings do not matter.
# shellcheck disable=SC2016
. "$SUITE/check.sh"

while read -r name variables; do
    # shellcheck disable=SC2086
    exits nonzero env $variables "$PROGRAM" && has err "$name" && lacks out 'of 1'
done <<'END'
PALS PALS_APID=3 PALS_RANKID=0 PALS_LOCAL_SIZE=1
ALPS ALPS_APP_PE=0
jsrun LSB_JOBID=9 JSM_NAMESPACE_RANK=0 JSM_NAMESPACE_SIZE=4
blaunch LSB_JOBID=9 LSB_DJOB_NUMPROC=4 LSF_PM_TASKID=1
Flux FLUX_TASK_RANK=0 FLUX_JOB_SIZE=16
PBS PBS_JOBID=9 PBS_NODENUM=0 PBS_TASKNUM=0000000A
PBS PBS_JOBID=9 PBS_VNODENUM=1
Slurm SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2
PMIx PMIX_RANK=0
MVAPICH MV2_COMM_WORLD_RANK=0 MV2_COMM_WORLD_SIZE=2
PMI_SIZE=2 PMI_RANK=0 PMI_SIZE=2
END

while read -r variables; do
    # shellcheck disable=SC2086
    exits 0 env $variables "$PROGRAM" && same "$(cat out err)" '0 of 1'
done <<'END'
SLURM_JOB_ID=9 SLURM_NTASKS=8 SLURM_PROCID=0
SLURM_STEP_NUM_TASKS=1 SLURM_PROCID=0
PBS_JOBID=9 PBS_NP=8 PBS_NODENUM=0 PBS_VNODENUM=0 PBS_TASKNUM=1
LSB_JOBID=9 LSB_DJOB_NUMPROC=8
FLUX_URI=local:///none
FLUX_TASK_RANK=0 FLUX_JOB_SIZE=1
PALS_RANKID=0 PMI_RANK=0 PMI_SIZE=1
END

PALS_RANKID=1 exits 0 mpiexec -n 1 "$PROGRAM" system "$PROGRAM" && same "$(cat out)" $'0 of 1\n0 of 1'
