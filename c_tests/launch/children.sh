# An MPI program that a rank starts is a job of its own, under our launcher and under Hydra.
# ours: it is our launcher.
# once: settings do not matter.
# shellcheck disable=SC2016
. "$SUITE/check.sh"

export PROGRAM
printed() { same "$(grep ' of ' out | sort | paste -sd,)" "$1"; }
launchers=("$BUILD/bin/mpiexec")
command -v mpiexec.hydra >/dev/null && launchers+=("mpiexec.hydra -iface lo" "mpiexec.hydra -iface lo -pmi-port")

for launcher in "${launchers[@]}"; do
    MPIEXEC=$launcher
    for how in system bare afterwards; do
        exits 0 mpiexec -n 2 "$PROGRAM" $how '$PROGRAM && test -n "$PMI_RANK$PMI_ID"' && printed '0 of 1,0 of 2,1 of 2'
        same "$(cat err)" ''
    done
    for inner in "${launchers[@]::2}"; do
        exits 0 mpiexec -n 1 "$PROGRAM" system "$inner -n 2 $PROGRAM" && printed '0 of 1,0 of 2,1 of 2'
    done
done

# These children cannot see their rank among their ancestors.
export MPIEXEC=${launchers[0]}
orphan='(sh -c "until test -e go; do sleep 0.01; done; $PROGRAM; touch over" &); touch go; until test -e over; do sleep 0.01; done'
exits 0 mpiexec -n 2 "$PROGRAM" system "$orphan" && printed '0 of 1,0 of 2,1 of 2' && has err 'a job of its own'
if unshare -rpf --mount-proc true 2>/dev/null; then
    exits 0 mpiexec -n 2 "$PROGRAM" bare 'unshare -rpf --mount-proc $PROGRAM' && printed '0 of 1,0 of 2,1 of 2'
fi

command -v python3 >/dev/null || exit 0
cat >pool.py <<'END'
import ctypes, multiprocessing, os, subprocess
def work():
    subprocess.run(os.environ["PROGRAM"], env=dict(os.environ), check=True)
if __name__ == "__main__":
    mpi = ctypes.CDLL("libmpi.so.12")
    mpi.MPI_Init(None, None)
    for method in multiprocessing.get_all_start_methods() * (os.environ["PMI_RANK"] == "0"):
        worker = multiprocessing.get_context(method).Process(target=work)
        worker.start(), worker.join()
    mpi.MPI_Finalize()
END
exits 0 mpiexec -n 2 python3 pool.py && printed '0 of 1,0 of 1,0 of 1'
