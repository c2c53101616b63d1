# Fed to the far `sh` on stdin, inside one pair of braces, so that it is all read before any of it
# runs. Stdin then stays open as a lifeline: its end means "kill". The output of `body` goes between
# two marks. Processes are found by their tag, a hard limit on file locks, as on the local side.
exec 3<&0 </dev/null

slay() {
  found=1 rounds=0
  while [ "$found" ] && [ $((rounds += 1)) -le 100 ]; do
    found=
    for file in $(grep -lE "^Max file locks +[0-9]+ +$1 " /proc/[0-9]*/limits); do
      pid=${file#/proc/} pid=${pid%/limits}
      read -r stat <"/proc/$pid/stat" || continue
      case ${stat##*) } in Z*) ;; *) kill -9 "$pid" && found=1 ;; esac
    done
  done
}

# It goes on killing until it is told that the body has ended, which may not have its tag yet.
watch() {
  read -r _ <&3
  ended= tries=0
  trap 'ended=1' TERM
  until [ "$ended" ] || [ $((tries += 1)) -gt 200 ]; do slay "$tag"; sleep 0.02; done
  slay "$tag"
}

run() {
  watch >/dev/null 2>&1 &
  printf %s "$mark"
  printf %s "$mark" >&2
  { ( ulimit -x "$tag" || ulimit -w "$tag"; body 2>&5 3<&- 5>&- ); } 5>&2 2>/dev/null
  status=$?
  { kill $!; wait $!; } 2>/dev/null
  printf '%s%s\n' "$mark" "$status"
  printf '%s\n' "$mark" >&2
}

# The cats keep a background job's pipes open, whatever the transport does when we are done.
{ run 2>&1 >&4 4>&- | cat >&2 4>&-; } 4>&1 | cat
