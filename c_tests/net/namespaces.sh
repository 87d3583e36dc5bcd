# Ranks of one host in namespaces of their own share memory, wake each other, and leave no file behind.
# ours: it needs progress threads.
# once: it is about shared memory.
. "$SUITE/check.sh"
needs unshare mount

if [[ ! ${INSIDE:-} ]]; then
    unshare -rmnpf --mount-proc true 2>/dev/null || skip "namespaces cannot be made"
    INSIDE=1 exec unshare -rm bash "$0"
fi
# Only this test's jobs can leave anything here.
mount -t tmpfs none /dev/shm
runs() {
    rm -f posted.* sent.*
    exits 0 mpiexec "$@" "$PROGRAM" "$PWD"
    same "$(find . /dev/shm -type s)" ""
}
runs -n 3 unshare --pid --fork --mount-proc
runs -n 3 unshare --net
runs -n 3 unshare --user --map-root-user --mount --ipc --uts --net --pid --fork --mount-proc
runs -n 2 "$PROGRAM" "$PWD" : -n 1 unshare --net
UCX_TLS=tcp UCX_NET_DEVICES=lo runs -n 2 "$PROGRAM" "$PWD" : -n 1 unshare --net

# Hides every folder in which ranks could meet. The program is opened first, since it may lie in one of them.
cat >isolated <<'END'
#!/bin/bash
exec {program}<"$1" {library}<"$BUILD/lib/libmpi.so.12"
mount -t tmpfs none /dev/shm && mount -t tmpfs none /tmp && cd /tmp || exit
TMPDIR=/tmp LD_PRELOAD=/proc/self/fd/$library exec /proc/self/fd/$program "$2"
END
chmod +x isolated
exits nonzero mpiexec -n 1 "$PROGRAM" . : -n 1 unshare --net --mount ./isolated "$PROGRAM" .
has err 'different network namespaces, and have no common /dev/shm'
same "$(find . /dev/shm -type s)" ""
