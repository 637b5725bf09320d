# make -C examples       builds every example into build/ at the root; name one to build it alone
# make -C examples run   shows this machine's counters at work
# CC, CFLAGS and BUILD may be set; for another system set HOST_CC and EXE too.

BUILD ?= ../build
CFLAGS ?= -O2 -g
HOST_CC ?= $(CC)
WARNINGS = -Wall -Wextra -Wpedantic -Wshadow -Wconversion
# pmcview names code only in a binary that it can identify, and not every Linux toolchain adds an id unasked.
ifeq ($(EXE),)
BUILD_ID = -Wl,--build-id
endif

PROGRAMS = minimal compare game lock_hog doctor pmcview
VIEWER_LAYERS = base capture figures code compare export print
PAGE = $(sort $(wildcard pmcview/page/*.html pmcview/page/*.css pmcview/page/*.js pmcview/page/*/*.js))

.PHONY: all run clean $(PROGRAMS)
.DELETE_ON_ERROR:

all: $(PROGRAMS)

$(PROGRAMS): %: $(BUILD)/%$(EXE)

run: compare
	@$(BUILD)/compare$(EXE)

clean:
	rm -f $(PROGRAMS:%=$(BUILD)/%$(EXE)) $(BUILD)/embed $(BUILD)/pmcview_page.h

# A program is NAME.c, or the files of NAME/.
.SECONDEXPANSION:
$(PROGRAMS:%=$(BUILD)/%$(EXE)): $(BUILD)/%$(EXE): $$(wildcard $$*.c $$*/*.[ch] support/*.h) ../pmctrace.h | $(BUILD)
	$(CC) -std=c99 $(WARNINGS) -I.. -I$(BUILD) $(CPPFLAGS) $(CFLAGS) -pthread $(filter %.c,$^) -o $@ \
		$(BUILD_ID) $(LDFLAGS) $(LDLIBS)

$(BUILD)/pmcview$(EXE): $(wildcard $(VIEWER_LAYERS:%=pmcview/%/*.[ch])) $(BUILD)/pmcview_page.h

$(BUILD)/pmcview_page.h: $(BUILD)/embed $(PAGE)
	$(BUILD)/embed $@ $(PAGE)

$(BUILD)/embed: pmcview/page/embed.c | $(BUILD)
	$(HOST_CC) -std=c99 $(WARNINGS) -O2 $< -o $@

$(BUILD):
	mkdir -p $@
