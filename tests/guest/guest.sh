# What the scripts here share: a small Debian, and booting it under QEMU. The guest has one emulated
# CPU, 1 GiB, no network, and a disk that is thrown away.
#
# Needs x86_64, root, and Debian's packages qemu-system-x86, mmdebstrap and e2fsprogs.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
cache=${XDG_CACHE_HOME:-$HOME/.cache}/agent-socket-guest
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# What is put here becomes the guest's disk.
root=$work/root

# unpack NAME SUITE PACKAGES: fills $cache/NAME, once. None of the packages' scripts runs here.
unpack() {
  [ -d "$cache/$1" ] && return
  mmdebstrap --quiet --variant=extract --include="$3" "$2" "$work/$1"
  mkdir -p "$cache"
  mv "$work/$1" "$cache/$1"
}

# built CARGO_ARG...: prints the path of each program that cargo builds.
built() {
  cargo "$@" --locked --message-format=json-render-diagnostics |
    sed -n 's/.*"executable":"\([^"]*\)".*/\1/p'
}

# boot KERNEL UNIT: runs the unit, which must end by saying that all passed. There is no initrd.
boot() {
  install -D -m 644 -t "$root/etc/systemd/system" tests/guest/*.service
  printf '%s\n' root:x:0:0::/root:/bin/sh agent:x:1000:1000::/nonexistent:/bin/sh >"$root/etc/passwd"
  printf '%s\n' root:x:0: agent:x:1000: >"$root/etc/group"
  touch "$root/etc/machine-id"
  chmod 644 "$root"/etc/{passwd,group,machine-id}
  PATH=$PATH:/usr/sbin mke2fs -q -t ext4 -b 4096 -d "$root" "$work/disk" 4G

  local options="root=/dev/nvme0n1 rootwait rw console=ttyS0 loglevel=1 panic=-1"
  options+=" init=/usr/lib/systemd/systemd systemd.unit=$2"
  options+=" systemd.show_status=no systemd.log_level=err"
  timeout 3600 qemu-system-x86_64 -accel tcg -smp 1 -m 1024 -nic none \
    -nodefaults -display none -serial stdio -no-reboot \
    -kernel "$1" -append "$options" \
    -drive "file=$work/disk,format=raw,if=none,id=disk,cache=unsafe" \
    -device nvme,drive=disk,serial=disk </dev/null | tee "$work/console"

  grep -q 'All passed in the guest' "$work/console"
}
