# Output shows while the job runs, survives a crash, keeps its lines whole, and goes where the options say.
# ours: it is our launcher.
# once: settings do not matter.
# shellcheck disable=SC2016
. "$SUITE/check.sh"

exits 137 mpiexec -n 2 "$PROGRAM" crash && has out '^0 of 2$' 'last words'

# A bar that never ends its line shows, and so does the line that another rank prints after it.
shown() { grep -q "$1" out; }
mpiexec -n 1 sh -c 'printf "\r50%%"; until test -e stop; do sleep 0.02; done' \
    : -n 1 sh -c 'until test -e go; do sleep 0.02; done; echo other' >out 2>&1 &
eventually shown 50% && touch go && eventually shown '^other$' && touch stop && wait $!
exits 0 mpiexec -n 4 sh -c 'printf a; sleep 0.3; echo b' && same "$(uniq -c out | xargs)" '4 ab'
exits 0 mpiexec -n 3 printf a && same "$(cat out)" aaa

# Nobody reads.
mkfifo gone
exec 5<>gone
exec 6>gone 5<&-
for code in 0 3; do
    status=0
    mpiexec -n 2 -print-all-exitcodes --mca a b sh -c "seq 50000; seq 50000 >&2; exit $code" >&6 2>&6 || status=$?
    same $status $code
done
mpiexec -n 2 sh -c 'echo a; echo b >&2' >&- 2>&-
same "$(mpiexec -n 2 yes 2>/dev/null | head -n 1)" y
exits 1 mpiexec -outfile-pattern /dev/full echo a && has err 'output was lost'

both='echo out$PMI_RANK; echo err$PMI_RANK >&2'
echo 'a longer text from an earlier run' >o.1
exits 0 mpiexec -outfile-pattern o.%r -errfile-pattern logs/e -n 2 sh -c "$both" && same "$(cat out err)" ''
same "$(cat o.0) $(cat o.1) $(sort logs/e | xargs)" 'out0 out1 err0 err1'
exits 0 mpiexec --output-filename all -n 2 sh -c "$both" && has out out0 out1 && has err err0 err1
same "$(cat all/1/rank.{0,1}/{stdout,stderr} | xargs)" 'out0 err0 out1 err1'
exits 0 mpiexec --output-filename quiet:nocopy sh -c "$both" && same "$(cat out err quiet/1/rank.0/stdout)" out0
exits 0 mpiexec --merge-stderr-to-stdout sh -c "$both" && has out out0 err0
exits 1 mpiexec -outfile-pattern o.0/x touch started && has err 'cannot write o.0/x' && test ! -e started
exits 2 mpiexec -print-all-exitcodes -ppn 2 -n 1 true : -n 1 sh -c 'sleep 0.1; exit 2' && has out 'Exit codes: \[.*\] 0,512$'

# A reader that never reads does not keep a signal from ending the job.
mkfifo stuck && exec 7<>stuck
"$BUILD/bin/mpiexec" sh -c 'seq 20000; touch written; exec yes' >stuck 2>err &
is_over() { ! kill -TERM $! 2>/dev/null; }
eventually test -e written && eventually is_over
