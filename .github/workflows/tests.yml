name: tests

on:
  push:
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # An elevated virtual machine with no PMU: the real ETW, with everything but hardware counters.
  windows:
    runs-on: windows-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - name: Build with Microsoft's compiler, and test
        shell: cmd
        run: build.bat msvc test
      - name: Keep the events that the doctor saw
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: doctor-dump
          path: build/doctor.etwdump
          if-no-files-found: warn

  # The suites are written for Debian 12. A container may open perf events only if it is privileged.
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    container:
      image: debian:12
      options: --privileged --init
    steps:
      - name: Install what the quick tests and the checkout need
        run: |
          apt-get update
          apt-get install -y --no-install-recommends gcc libc6-dev make git ca-certificates
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # some tests build an earlier release
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Let users count their own threads
        run: echo 2 >/proc/sys/kernel/perf_event_paranoid
      - run: .ci/run
      - name: Keep the logs
        if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: linux-logs
          path: build/tests/*.log
