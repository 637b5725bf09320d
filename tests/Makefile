# make -C tests                        the quick tests: they need a C compiler and make, and install nothing
# make -C tests all                    every test; as root on Debian, it first installs packages.txt
# make -C tests SUITES="linux dropin"  the whole of some suites
# make -C tests bench                  the benchmarks; BENCH="none recorder" picks some

MAKEFLAGS += --no-print-directory
TIER ?= $(if $(SUITES),all,quick)

.PHONY: test all bench

test:
	@TIER=$(TIER) ./run.sh $(SUITES)

all:
	@TIER=all ./run.sh --install $(SUITES)

bench:
	@bench/bench.sh $(BENCH)
