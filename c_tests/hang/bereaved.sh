# A parent outlives a spawned child that is killed, and takes over its status.
# ours: other MPIs end the parent, or wait for ever.
. "$SUITE/check.sh"

exits nonzero mpiexec -n 1 "$PROGRAM"
has out 'the parent has finalized'
has err 'a job that this process spawned has ended'
