# Hydra's and Open MPI's options reach the ranks, and bad ones are named. The Rust tests have more placements.
# ours: it is our launcher.
# once: settings do not matter.
# shellcheck disable=SC2016
. "$SUITE/check.sh"

cpus='sed -n "s/^Cpus_allowed_list:\s*//p" /proc/self/status'
exits 0 mpiexec --use-hwthread-cpus --map-by slot:PE=1 --report-bindings -l sh -c "$cpus"
same "$(wc -l <out) $(cut -d' ' -f2 out | sort -u | wc -l)" "$(nproc) $(nproc)"
while read -r rank cpu; do has err "rank ${rank//[][]/} bound to CPUs $cpu$"; done <out
exits 0 mpiexec --use-hwthread-cpus --cpu-set 0 -n 3 nproc && same "$(xargs <out)" '1 1 1'
exits 0 mpiexec --map-by ppr:3:node --rank-by slot echo a && same "$(xargs <out)" 'a a a'
exits 2 mpiexec --map-by slot:PE=5000 -n 1 true && has err 'PE=5000'

exits 0 mpiexec -n 2 --mca btl self,tcp --mca btl_tcp_if_include lo --mca one 1 --mca two 2 sh -c 'echo $UCX_TLS $UCX_NET_DEVICES'
same "$(sort -u out) $(wc -l <err)" 'tcp lo 1' && has err 'one, two$'

printf '\n# nothing\n' >nodes
for option in -f --hostfile -configfile; do exits 2 mpiexec $option nodes true && has err 'nodes names no'; done
HYDRA_HOST_FILE=nodes exits 2 mpiexec true && has err 'nodes names no host'
exits 2 mpiexec -hosts '' true && has err 'names no host'
echo '-configfile loop' >loop && exits 2 mpiexec -configfile loop && has err 'loop names itself'

exits 0 mpiexec --tag-output sh -c 'echo a; echo b >&2' && same "$(cat out err)" $'[1,0]<stdout>:a\n[1,0]<stderr>:b'
echo 7 | exits 0 mpiexec -l -n 3 --stdin 2 cat && same "$(cat out)" '[2] 7'
exits 2 mpiexec -n 2 --stdin 2 cat && has err 'names rank 2'
exits 0 mpiexec -hosts a.invalid:2 -print-rank-map --do-not-launch false && same "$(cat out)" '(a.invalid:0,1)'
exits 3 mpiexec -disable-auto-cleanup -n 1 sh -c 'exit 3' : -n 1 sh -c 'sleep 0.4; echo on' && has out on
CUDA_VISIBLE_DEVICES=7,6,5,4 exits 0 mpiexec -l -n 2 -gpus-per-proc 2 printenv CUDA_VISIBLE_DEVICES && has out '0. 7,6$' '1. 5,4$'
exits 2 mpiexec -membind bind:1000 true && has err 'membind cannot use'
echo '-genv SITE yes' >defaults
UNDERWAY_DEFAULTS=defaults exits 0 mpiexec printenv SITE && has out yes
