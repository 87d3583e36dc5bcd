# With --check, each kind of mistake is reported once, with its lines, and what is only close to one is not.
# ours: the checker is ours.
. "$SUITE/check.sh"

# checked STATUS RANKS MISTAKES: leaves each finding on one line of `err`.
checked() {
    exits "$1" mpiexec --check -n "$2" "$PROGRAM" "$3"
    sed -zi 's/\n  */ | /g' err
}

mkdir sends early
(cd sends && checked 1 2 sends && lacks err aborted && has err 'error: deadlock: ' "in MPI_Send for .* at $(at 'head to head')") &
sends=$!
(cd early && checked 1 2 early && has err 'deadlock: ' "in MPI_Bcast for .* at $(at early)") &
early=$!

checked 1 2 messages
has err "sent as MPI_INT and received as MPI_FLOAT . MPI_Send at $(at 'send int') . MPI_Recv at $(at 'receive float')" \
    "sent as MPI_INT and received as MPI_DOUBLE . MPI_Send at $(at 'send pairs').*at byte 8 " \
    "the buffer of MPI_Isend at $(at changed) has changed" "the buffer of MPI_Irecv at $(at touched) has changed" \
    "^Underway ranks 0-1: error: buffers overlap.* MPI_Irecv at $(at touched) . MPI_Send at $(at overlap)"
same "$(grep -c MPI_FLOAT err)" 1
checked 1 1 overrun && has err "$(at frame) runs past the stack frame" "$(at mapping) runs past its mapping"
checked 1 2 collectives
has err "the types of a collective differ . MPI_Bcast with root 0 at $(at bcast)" "the sizes of .* at $(at gather)" \
    "the buffers of .* at $(at 'in place')" "the types of .* at $(at gatherv)" "the counts of .* at $(at allgatherv)" \
    "the buffer of MPI_Ireduce at $(at ireduce) has changed"
checked 1 2 roots && has err "do not match . MPI_Bcast with root 1 at $(at roots) . MPI_Bcast with root 0 at $(at roots)"
checked 1 2 left
has err "a message of MPI_Bsend at $(at unreceived) is never received" "MPI_Irecv at $(at uncompleted) is never completed"
checked 0 3 warnings
has err "warning: the communicator that is made at $(at dup) is never freed" "datatype .* at $(at type) .* 3 of them" \
    "warning: MPI_Recv at $(at wildcard) could have matched another message"
checked 1 3 windows
has err "conflict in an epoch . MPI_Get at $(at 'fenced get') . MPI_Put at $(at 'fenced put')" \
    "MPI_Put at $(at 'typed put') is MPI_FLOAT at the origin and MPI_INT at the target" "$(at 'typed put') has changed" \
    "conflict in an epoch . MPI_Put at $(at 'started put') . MPI_Put" "MPI_Get at $(at 'own get') . MPI_Put at $(at 'own put')" \
    "conflict in an epoch . MPI_Put at $(at 'locked put') . MPI_Put"
has err "$(at 'touched get') has changed" "conflict in an epoch . MPI_Accumulate at $(at sums)" "$(at returned) is in a function that has returned"
checked 0 3 right && lacks err .
exits 0 mpiexec -n 2 "$PROGRAM" sends && lacks err .
exits 1 env MPIR_CVAR_CHECK=1 "$PROGRAM" overrun && has err "$(at frame) runs past"
wait "$sends"
wait "$early"
