# The benchmarks' hosts can be made, and a job runs on them.
# ours: the script is ours.
# once: it has its own network.
. "$SUITE/check.sh"
needs ip unshare nsenter
links=$SUITE/../scripts/slow-links
"$links" 2 2000 true 2>/dev/null || skip "hosts with slow links cannot be made"

"$MPICC" -O1 "$SUITE/../bench/links.c" -o links -lm
exits 0 "$links" 3 2000 sh -c 'ssh -x -o Quiet=yes 198.18.0.3 hostname && tc qdisc show dev eth0'
has out '^198.18.0.3$' 'tbf .*rate 2Gbit'
exits 0 "$links" 3 2000 timeout 50 "$BUILD/bin/mpiexec" --bind-to none -host 198.18.0.1,198.18.0.2,198.18.0.3 -n 3 ./links 2000 collectives
has out '^slow_bcast 3 ' '^slow_reduce_scatter 3 '
