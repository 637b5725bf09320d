#!/usr/bin/env bash
# boot.sh KERNEL INITRD [WORD]: runs the initrd's program in the emulated machine, and exits with its status.
# One CPU and -icount make the PMU's count of instructions exact; Debian's paranoid level of 3 would refuse PAPI.
log=$(timeout -k 5 "${TEST_SECONDS:-600}" qemu-system-aarch64 -M virt -accel tcg -cpu cortex-a57 \
    -icount shift=1,sleep=off -m 512 -nic none -nographic -no-reboot -kernel "$1" -initrd "$2" -append \
    "console=ttyAMA0 quiet panic=-1 sysctl.kernel.perf_user_access=1 sysctl.kernel.perf_event_paranoid=2 -- ${3:-}" \
    </dev/null 2>&1 | tr -d '\r')
grep -avE '^wait status |reboot: Power down' <<<"$log"
grep -aqx 'wait status 0' <<<"$log" # QEMU exits with 0 even after a panic
