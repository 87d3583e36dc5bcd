# What sites export for MPICH and UCX neither stops a job on one host nor changes who shares memory.
# ours: the routes are ours.
# once: it sets its own variables.
. "$SUITE/check.sh"

export MPIR_CVAR_DEBUG_SUMMARY=2 UCX_NET_DEVICES=lo
# takes ROUTE VARIABLE=VALUE...
takes() {
    exits 0 env "${@:2}" "$BUILD/bin/mpiexec" -n 3 "$PROGRAM"
    has err "2 other ranks: $1"
}
takes 'tcp over lo' UCX_TLS=tcp,self
takes 'tcp over lo' UCX_TLS=^sm,^cuda
takes 'shared memory' UCX_TLS=dc_x,self && same "$(grep -c 'so this job uses shared memory' err)" 1
takes 'shared memory' UCX_TLS=tcp UCX_NET_DEVICES=nosuch_0:1
takes 'shared memory' UCX_TLS=sm,novel && same "$(grep -c 'unknown transport novel' err)" 1
takes 'shared memory' UCX_RNDV_THRESH=-1 MPIR_CVAR_PROGRESS_TIMEOUT=-1 MPIR_CVAR_NUM_CLIQUES=0 MPICH_PORT_RANGE=0:0

exits 0 mpiexec -n 2 -env UCX_TLS tcp "$PROGRAM" : -n 1 "$PROGRAM"
has err '1 other ranks: tcp over lo' '1 other ranks: shared memory'
