#!/bin/sh
# Runs a static Linux program on an emulated x86 processor, prints its output and exits as it did:
#
#   go test -exec "$PWD/kernels/cpu/testdata/bochs.sh" -count=1 ./kernels/cpu
#
# Bochs emulates a whole PC, so this makes a disk that boots Linux with the program in its initramfs. It needs Debian 13's
# bochs (3.0), bochs-term, bochsbios, vgabios, busybox-static, mtools and syslinux. These variables have defaults:
#
#   BOCHS_CPU    one of the models that `bochs --help cpu` lists
#   BOCHS_LINUX  a Linux kernel; that of linux-image-cloud-amd64 starts soonest
set -eu

cpu=${BOCHS_CPU:-sapphire_rapids}
linux=${BOCHS_LINUX:-$(find /boot -name 'vmlinuz-*' | sort | tail -n 1)}
fail() {
	echo "bochs.sh: $*" >&2
	exit 1
}
[ $# -gt 0 ] || fail "name a program to run"
[ -r "$linux" ] || fail "no Linux kernel can be read at '$linux'; install linux-image-cloud-amd64, or set BOCHS_LINUX"
for tool in bochs busybox mformat syslinux; do
	command -v $tool >/dev/null || fail "$tool is not installed; the top of this script lists what it needs"
done

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
mkdir -p "$work/root/tmp"
cp "$linux" "$work/linux"
cp "$(command -v busybox)" "$work/root/"
cp "$1" "$work/root/program"
shift
cd "$work"

{
	printf '#!/busybox sh\n/program'
	for argument; do printf " '%s'" "$(printf %s "$argument" | sed "s/'/'\\\\''/g")"; done
	# stty waits until the serial line has sent everything.
	printf '\necho "exit status $?"\n/busybox stty onlcr\n/busybox reboot -f\n'
} >root/init
chmod +x root/init
(cd root && find . | busybox cpio -o -H newc 2>/dev/null) >initrd

# Linux does without what is slow to emulate or can stop it under Bochs, such as five-level paging and FSRM.
cat >syslinux.cfg <<END
default linux initrd=initrd console=ttyS0,115200 quiet loglevel=1 panic=-1 reboot=t tsc_early_khz=200000 no5lvl idle=halt lsm= nokaslr mitigations=off cryptomgr.notests clearcpuid=fsrm,xsaves,xsavec
END
mformat -C -i disk -t 130 -h 16 -s 63 ::
mcopy -i disk linux initrd syslinux.cfg ::
syslinux --install disk

cat >bochsrc <<END
cpu: model=$cpu, ips=200000000, reset_on_triple_fault=0
memory: guest=512, host=512
ata0-master: type=disk, path=disk, cylinders=130, heads=16, spt=63
boot: disk
romimage: file=\$BXSHARE/BIOS-bochs-latest, options=fastboot
vgaromimage: file=\$BXSHARE/VGABIOS-lgpl-latest
com1: enabled=1, mode=file, dev=serial
display_library: term
sound: driver=dummy
clock: sync=none
panic: action=fatal
error: action=ignore
info: action=ignore
log: log
END
: >serial
TERM=vt100 bochs -q -f bochsrc </dev/null >screen 2>errors &
emulator=$!
trap 'kill -KILL $emulator; exit 130' INT TERM
tail -n +1 -f --pid=$emulator serial &
wait

status=$(tr -d '\r' <serial | sed -n 's/^exit status \([0-9]*\)$/\1/p' | tail -n 1)
[ -n "$status" ] || fail "the machine stopped before the program did: $(tail -n 5 errors)"
exit "$status"
