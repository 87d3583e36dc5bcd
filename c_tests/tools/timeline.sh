# The trace is valid JSON with every call and arrow, also of a job that is killed, and the report names each cause.
# ours: the options are ours.
# once: its findings are of one node.
. "$SUITE/check.sh"
needs python3

exits 0 mpiexec -n 2 --trace trace.json --report=overlap.html -wdir "$PWD" "$PROGRAM" overlap '<i>'
exits 0 "$SUITE/tools/timeline.py" trace.json whole
has overlap.html '100% were overlapped' '&lt;b&gt;&quot;halo' 'overlap &lt;i&gt;' '<svg'
lacks overlap.html '<b>"halo|src=|href='

exits 0 mpiexec -n 3 --report late.html "$PROGRAM" late-rank
has late.html 'Rank 1 is late'
lacks late.html 'posted late'
MPIR_CVAR_REPORT=late.html exits 0 mpiexec -n 2 "$PROGRAM" late-receives
has late.html 'Receives are posted late'

exits nonzero mpiexec -n 2 --timeout 2 --trace killed.json "$PROGRAM" hang
exits 0 "$SUITE/tools/timeline.py" killed.json killed

exits nonzero mpiexec -n 2 --trace missing/trace.json "$PROGRAM" late-rank
has err 'cannot write .*/missing/trace.json'
cp "$PROGRAM" program
exits nonzero mpiexec --trace ./program ./program late-rank
has err 'needs the name of a file'
cmp "$PROGRAM" program
