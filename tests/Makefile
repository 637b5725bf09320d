# make -C tests                        runs every suite
# make -C tests SUITES="linux dropin"  runs some
# make -C tests bench                  prints the benchmarks

MAKEFLAGS += --no-print-directory

.PHONY: test bench

test:
	@./run.sh $(SUITES)

bench:
	@bench/bench.sh
