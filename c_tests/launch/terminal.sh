# Rank 0 can use the terminal, the keys still reach the launcher, and the script gets the terminal back.
# ours: it is our launcher.
# once: settings do not matter.
# shellcheck disable=SC2016
. "$SUITE/check.sh"

needs script
cat >session <<'END'
"$BUILD/bin/mpiexec" -n 4 sh -c 'read -r word && test -t 0 && echo "stdin $word"; true'
"$BUILD/bin/mpiexec" -n 2 sh -c 'test $PMI_RANK = 1 || { stty -echo; echo ready; read -r word </dev/tty; stty echo; echo "tty $word"; }'
read -r word && echo "script $word"
trap 'echo interrupted' INT
"$BUILD/bin/mpiexec" -n 2 sh -c 'trap "" INT; read -r word; echo "deaf $word"; sleep 60'
echo "status $?"
END
mkfifo keys
touch out
env --default-signal=INT SHELL=/bin/sh script -qec 'exec sh session' /dev/null <keys >out 2>err &
exec 5>keys
answer() { printf '%b' "$1" >&5 && eventually grep -q "$2" out; }
answer 'one\n' ready
has out 'stdin one'
answer 'two\n' 'tty two'
lacks out '^two'
answer 'three\n' 'script three'
answer 'four\n' 'deaf four'
answer '\003' 'a second one will end it'
answer '\003' 'status 137'
has out interrupted
wait $!
