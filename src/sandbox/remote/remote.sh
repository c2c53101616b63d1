# Runs one call on the far side. The host sets `mark` and `tag`, and defines `body`.
#
# It is fed to the far `sh` on stdin, inside one pair of braces, so that it is all read before any
# of it runs. Processes are found by their tag, a hard limit on file locks, as on the local side.

# Stdin stays open as a lifeline: its end means "kill". It moves to 3, so that no command reads it.
exec 3<&0 </dev/null

# Kills each process whose tag matches the pattern $1. One may fork meanwhile, so this goes on until
# a round finds none.
kill_tagged() {
  found=1 rounds=0
  while [ "$found" ] && [ $((rounds += 1)) -le 100 ]; do
    found=
    for file in $(grep -lE "^Max file locks +[0-9]+ +$1 " /proc/[0-9]*/limits); do
      pid=${file#/proc/} pid=${pid%/limits}
      read -r stat <"/proc/$pid/stat" || continue

      # The state follows the name, which is in brackets. A zombie is dead, though still listed.
      case ${stat##*) } in
        Z*) ;;
        *) kill -9 "$pid" && found=1 ;;
      esac
    done
  done
}

# Waits for the lifeline's end, and then kills this call's processes.
watch_lifeline() {
  read -r _ <&3

  # The body may not have its tag yet. So the killing goes on until TERM says that it has ended.
  ended= tries=0
  trap 'ended=1' TERM
  until [ "$ended" ] || [ $((tries += 1)) -gt 200 ]; do
    kill_tagged "$tag"
    sleep 0.02
  done
  kill_tagged "$tag"
}

# Waits for the lifeline's end, and then kills each process whose tag matches the pattern $1.
#
# An orphan does that. Under Podman this shell descends from the host and is killed with it, while
# an orphan falls to the container's first process. `cat` ends when the orphan has.
kill_at_hang_up() {
  # A connection that drops must not end it before it has done the killing.
  trap '' HUP PIPE
  { { read -r _ <&3; kill_tagged "$1" >/dev/null 2>&1; exit 0; } & } | cat
}

# Prints the body's output between two marks, on stdout and on stderr, and then its exit code.
run() {
  watch_lifeline >/dev/null 2>&1 &

  printf %s "$mark"
  printf %s "$mark" >&2

  # Shells differ in their letter for the limit. The body's stderr goes by way of 5, so that the
  # shell's own words, such as "Killed", can be dropped.
  { ( ulimit -x "$tag" || ulimit -w "$tag"; body 2>&5 3<&- 5>&- ); } 5>&2 2>/dev/null
  status=$?

  # The watcher ends first, so that what a finished body leaves running outlives the lifeline.
  { kill $!; wait $!; } 2>/dev/null

  printf '%s%s\n' "$mark" "$status"
  printf '%s\n' "$mark" >&2
}

# The cats keep a background job's pipes open, whatever the transport does when we are done.
# Stderr goes through the inner one, and stdout, by way of 4, through the outer one.
{ run 2>&1 >&4 4>&- | cat >&2 4>&-; } 4>&1 | cat
