# A trace or a report that meets a limit, a lock or a device leaves the job alone, and takes no memory for freed objects.
# ours: the options are ours.
# once: the transport does not matter.
. "$SUITE/check.sh"
needs python3

# Prints how many of the trace's slices are of this call.
calls() {
    python3 -c 'import json, sys
print(sum(it["name"] == sys.argv[1] and it["ph"] in "XB" for it in json.load(open("trace.json"))))' "$1"
}

exits 0 mpiexec -n 2 --trace trace.json "$PROGRAM" limit 200000
has err 'the trace ends here.*too large'
count=$(calls MPI_Sendrecv_replace)
((count > 0 && count < 6000)) || fail "$count calls"
exits 0 mpiexec -n 2 --report report.html "$PROGRAM" limit 1000
has err 'cannot write the report.*too large'

exits 0 mpiexec -n 2 --trace trace.json "$PROGRAM" locks
lacks err 'trace ends'
same "$(calls MPI_Sendrecv_replace)" 2000

exits 0 mpiexec -n 2 --trace /dev/null --report /dev/null "$PROGRAM" limit 1000
lacks err .
exits 0 mpiexec -n 2 --trace /dev/full --report /dev/full "$PROGRAM" limit 1000
has err 'there will be no trace' 'cannot write the report'

exits 0 mpiexec -n 2 --trace trace.json "$PROGRAM" churn
same "$(calls MPI_Psend_init)" 7000
