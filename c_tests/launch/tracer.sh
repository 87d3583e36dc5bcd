# Under Yama, ranks may copy from each other if they name their launcher as tracer, however deep their wrappers are.
# ours: other MPIs allow any process, or none.
# once: it needs one node.
. "$SUITE/check.sh"

# Neither script ends with `exec`, and the outer one prints the launcher's process id.
cat >outer <<'END'
echo "launcher $PPID"
"$@"
exit $?
END
cat >inner <<'END'
"$@"
exit $?
END

# check LAUNCHER WRAPPER...
check() {
    exits 0 "$1" -n 2 sh outer "${@:2}" "$PROGRAM"
    same "$(grep -c "^tracer $(sed -n 's/^launcher //p' out | sort -u)$" out)" 2
}

check mpiexec
check mpiexec sh inner
check mpiexec sh inner env -i LD_LIBRARY_PATH="$BUILD/lib"
if command -v mpiexec.hydra >/dev/null; then check mpiexec.hydra sh inner "$BUILD/bin/underway" exec; fi
