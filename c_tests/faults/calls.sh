# The calls of fault tolerance work in any job, and a job that asks for it survives deaths.
# ours: the launcher's option is ours.
. "$SUITE/check.sh"

exits 0 mpiexec -n 4 "$PROGRAM"
MPIR_CVAR_ENABLE_FT=1 exits 0 mpiexec --with-ft no -n 4 "$PROGRAM"
for option in '--with-ft no' '--with-ft ulfm' --check; do
    # shellcheck disable=SC2086
    exits 0 mpiexec $option -n 4 "$PROGRAM" revoke
done
exits 0 mpiexec --with-ft ulfm -n 4 "$PROGRAM" death && has out 'rank 1 is done' 'rank 2 is done'
has err 'rank 3 .* signal 9 .*, and the job goes on' 'rank 0 .* status 7 .*, and the job goes on'
MPIR_CVAR_ENABLE_FT=1 exits 0 mpiexec -n 4 "$PROGRAM" abort && same "$(sort out | paste -sd,)" 'rank 2 is done,rank 3 is done'
# The launcher kills only the wrapper, and the rank follows.
# shellcheck disable=SC2016
exits 0 mpiexec --with-ft ulfm -n 4 sh -c '"$@" & echo $! >pid.$PMI_RANK; wait $!' - "$PROGRAM" abort_and_wait
exits 7 mpiexec -n 4 "$PROGRAM" abort
