# Each safeguard, the test that guards it, and how to break it. run.sh sources this.
# shellcheck shell=bash

# ETW: counting
mutant steps_not_sorted attribution/schedules every_bracket \
    'if (timeline->is_unsorted)' 'if (0)'
mutant no_tie_order attribution/schedules every_bracket \
    'link = pmctrace__timeline_pick(tracker, timeline);' ';'
mutant markers_charged_to_parents attribution/schedules every_bracket \
    'memcpy(replay->now.counts,' 'memmove(replay->at_enter.counts,'
mutant switches_counted_twice attribution/schedules every_bracket \
    'replay->now.switches++;' 'replay->now.switches += 2;'
mutant missing_markers_ignored attribution/schedules one_event_lost \
    'sequence != replay->next_sequence' '0'
mutant no_wrap attribution/corners a_wrap_counts \
    ' & 0xFFFFFFFFFFFFu' ''
mutant resets_believed attribution/corners a_wrap_counts \
    'moved && !pmctrace__is_possible(' '0 && !pmctrace__is_possible('
mutant frozen_counters_believed attribution/corners a_counter_frozen \
    'cpu->cause = PMCTRACE_CAUSE_FROZEN;' ';'
mutant other_cores_believed attribution/corners a_time_slice_on_another_kind \
    'cpu->cause = PMCTRACE_CAUSE_OTHER_CORE;' ';'
mutant missing_switches_forgotten attribution/corners a_mismatch_elsewhere \
    'marked_at <= tracker->missed_switch_at' '0'
mutant losses_forgotten attribution/proof a_loss_invalidates \
    'begin <= tracker->loss.until' '0'
mutant stale_owner_trusted attribution/corners calls_on_a_cpu_that \
    'step->cpu != replay->cpu && step->kind >= PMCTRACE__CALL_ENTER' '0'
mutant loss_totals_ignored windows/safeguards loss_totals \
    'losses != consumer->losses' '0'
mutant names_mapped_wrongly windows/safeguards name_mapping \
    '"BranchInstructions Branch' '"BranchMispredictions Branch'
mutant overtaken_end_is_a_result windows/gaps neither_is_one_whose_end \
    'PMCTRACE__RARELY(pmctrace__is_stopped(slot->tracer))' '0'

# ETW: the proof that no time slice is missing
mutant no_proof_needed attribution/proof a_hop_waits_until \
    'if (time < evidence->heard_until)' 'if (1)'
mutant heard_until_one_tick_late attribution/proof word_from_every_cpu \
    'if (time < evidence->heard_until)' 'if (time <= evidence->heard_until)'
mutant any_count_agrees attribution/proof a_hop_waits_until \
    '&& !missing)' ')'
mutant surplus_agrees attribution/proof more_switches \
    '&& !missing)' '&& (int32_t)missing <= 0)'
mutant count_proves_the_future attribution/proof a_count_proves_nothing_after \
    'time <= timeline->proved_until' 'timeline->proved_until'
mutant count_trusted_unchecked attribution/proof a_count_that_is_not_trusted \
    'if (tracker->trusts_count && time' 'if (time'
mutant end_of_time_slice_not_awaited attribution/proof a_hop_waits_for_the_end \
    'tracker->cpus[timeline->replay.cpu].heard_until > time' '1'
mutant written_off_time_slice_forgotten attribution/proof a_time_slice_given_up_on \
    'timeline->replayed_until <= timeline->written_off' '0'
mutant unproved_passes_for_ok attribution/proof without_proof \
    'evidence->overdue                    ? PMCTRACE_CAUSE_UNPROVED' 'evidence->overdue ? PMCTRACE_CAUSE_NONE'
mutant look_ahead_crosses_switches attribution/proof only_a_bracket_that_stayed \
    'PMCTRACE__SWITCH_IN ? PMCTRACE_CAUSE_UNPROVED' 'PMCTRACE__SWITCH_IN ? PMCTRACE_CAUSE_NONE'
mutant dropped_steps_forgotten attribution/corners a_full_pool_loses \
    'pmctrace__note_loss(&timeline->loss, time, is_late' 'pmctrace__note_loss(&timeline->loss, 0, is_late'
mutant sleep_counted_as_running attribution/proof a_sleep_of_the_machine \
    'UINT64_MAX, tracker->beats[0]' 'UINT64_MAX, pmctrace__minus(tracker->last_beat, tracker->setup.second * 9 / 4)'
mutant absent_cpus_awaited attribution/proof cpus_that_are_absent \
    '!is_complete && i < tracker->active_cpus' '!is_complete && i < tracker->setup.cpu_count'
mutant switch_to_itself_counted attribution/proof a_switch_to_itself \
    'PMCTRACE__RARELY(ids.incoming == ids.outgoing)' '0'

# ETW: what real machines do
mutant loads_left_on_high_counters windows/counter_placement memory_on_raptor_lake_with_the_top \
    'if (same == old.count) selection->raws[to++] = anywhere[i];' ';'
mutant placement_not_tried windows/counter_placement a_low_counter_that_is_held \
    'if (selection->low_count && !pmctrace__witness(selection))' 'if (0)'
mutant stray_markers_believed windows/stray_markers on_a_cpu_that_the_bystander \
    'PMCTRACE__RARELY(pmctrace__is_stray(tracker, cpu, thread_id))' '0'
mutant stack_shared_with_later_calls windows/stacks no_sample_gets_another \
    '&& stack->time <= sample->time && sample->time <= until' '&& sample->time <= until'

# perf
mutant restarted_clock_believed linux/clock times_are_right_after_a_restart \
    'lost_ns < (int64_t)drift_ns' '1'
mutant last_descriptors_taken linux/descriptors many_threads_leave \
    '&& (uint64_t)high < limits[0] - limits[0] / 8' ''
mutant torn_reading_believed linux/pmu a_reading_starts_again \
    'if (!PMCTRACE__RARELY(page->lock != lock)) return 1;' 'return 1;'
mutant no_sign_extension linux/pmu rdpmc_may_be_forbidden \
    '(int64_t)(raw << unused_bits) >> unused_bits' 'raw'
mutant multiplexing_ignored linux/pmu multiplexing_is_partial \
    'events->reading.off_ns != open->reading.off_ns' '0'
mutant still_counters_believed linux/pmu counters_that_freeze_later \
    '(perf->must_move >> i & 1)' '0'
mutant pushed_off_group_left_off linux/pmu a_group_pushed_off \
    'pmctrace__control_event(events->groups[group], PMCTRACE__IOC_ENABLE);' ';'
mutant first_kind_of_core_counted_twice linux/pmu a_hybrid_cpu_gives_the_sum \
    '(kind ? reading->values[i] : 0)' '(kind ? 2 * reading->values[i] : 0)'
mutant tripwire_ignored linux/disabled counts_are_right_or_flagged \
    '*events->tripwire != events->tripwire_at_rest' '0'
mutant stopped_group_believed linux/disabled counts_are_right_or_flagged \
    'events->enabled_ns == enabled_ns' '0'
mutant open_brackets_spared_by_recovery linux/disabled an_outer_bracket \
    'events->counter_count && !pmctrace__cause_in(info)' '0'
mutant hosts_file_left_moved linux/descriptors brackets_across_the_closing \
    'SYS_lseek, (long)file->descriptor' 'SYS_getpid, (long)file->descriptor'
mutant sleep_counted_as_cpu_time linux/times sleep_is_wall_time \
    'away_ns > 0 ?' '0 ?'
mutant task_clock_from_the_wrong_time linux/pmu task_clock_is_summed \
    '(uint32_t)PMCTRACE__TIME_RUNNING)' '(uint32_t)PMCTRACE__TIME_ENABLED)'
mutant fork_does_not_wait_for_a_scan linux/forks a_child_forked_while \
    'if (at_fork) at_fork(' 'if (0) at_fork('
mutant ring_copied_on_write linux/forks after_a_fork_the_ring \
    'SYS_madvise, start + skipped' 'SYS_getpid, start + skipped'

# Rings
mutant overwritten_record_believed linux/rings an_expired_result \
    'found == whole ?' 'found >= whole ?'
mutant gap_counts_one linux/rings every_result_is_drained_once \
    'gap->items = next - n;' 'gap->items = 1;'
mutant busy_thread_drained_first linux/rings a_busy_thread \
    '(tracer->drain.next_slot + 1) % count' 'i'
mutant gap_names_the_next_thread linux/gaps a_gap_never_names \
    'if (n >= holder->first)' 'if (1)'

# Threads' slots
mutant dead_threads_keep_slots linux/misuse a_refused_thread_gets_in \
    '&& pmctrace__os_has_died(slot) &&' '&& 0 &&'
mutant live_threads_lose_slots linux/misuse past_max_threads \
    '&& pmctrace__os_has_died(slot) &&' '&& 1 &&'
mutant dead_threads_brackets_forgotten linux/gaps a_thread_that_died_inside \
    'if (id && pmctrace__swap_if(' 'if (0 && pmctrace__swap_if('
mutant dead_threads_id_inherited linux/lifetime a_thread_inherits_nothing \
    '(uint64_t)thread_id << PMCTRACE__THREAD_SHIFT | 0xFF' \
    '(holder->earlier_thread_id ? holder->earlier_thread_id : thread_id) << PMCTRACE__THREAD_SHIFT | 0xFF'
mutant reentry_called_something_else linux/reentry a_bracket_inside_a_first \
    '*refusal = PMCTRACE_CAUSE_REENTERED;' ';'
mutant refusals_not_reported linux/gaps each_misuse_is_reported \
    'if (!pmctrace__load(&tracer->tallies.has_unreported))' 'if (0)'
mutant overlaps_not_flagged linux/nesting any_order \
    'at, PMCTRACE_OVERLAPS)' 'at, 0)'
mutant refused_child_not_flagged linux/nesting only_the_parent_of_a_refused \
    'stack.top, PMCTRACE_LOST_CHILD)' 'stack.top, 0)'

# Summaries and captures
mutant gaps_leave_self_known consumers/self_test with_results_overwritten \
    '&& pmctrace__may_lack_children(summary, result)' '&& 0'
mutant lost_blocks_leave_self_known consumers/damage_test a_bracket_with_a_child \
    'format == 1 || reader->kept.info.blocks_lost' 'format == 1'
mutant parts_valid_in_any_place consumers/damage_test a_flipped_bit \
    'if (reader->crc != pmctrace__get32(part + size - PMCTRACE__CRC_BYTES)) return 0;' ';'
mutant open_after_its_result consumers/events_test a_bracket_is_open_until \
    'if (*link) pmctrace__opens_remove(opens, link);' 'if (*link) {}'
mutant open_after_a_gap consumers/events_test a_bracket_is_not_called_open \
    'if (!result->id && result->status != PMCTRACE_OFF)' 'if (0)'
mutant open_after_damage consumers/events_test a_bracket_whose_result_was_damaged \
    '|| reader->kept.info.blocks_lost != lost_before)' ')'

# The recorder
mutant short_way_takes_torn_records consumers/short_way_test a_record_that_is_being \
    '> longest_ns || pmctrace__ring_check(record, n) != PMCTRACE_OK' '> longest_ns'
mutant short_way_forgets_items consumers/short_way_test tags_fibers \
    '(site->items.offset | site->items.cost)' '0'
mutant short_way_forgets_tags consumers/short_way_test tags_fibers \
    '!codec->thread->tag' '1'
mutant labels_not_copied linux/labels a_label_may_be_in_any_kind \
    'tracer->owner ? pmctrace__constant_data() : everywhere' 'everywhere'
mutant open_zones_not_announced linux/crashes a_zone_that_has_ended \
    'if (!is_last) pmctrace__announce_opens(' 'if (0) pmctrace__announce_opens('
mutant live_capture_taken linux/paths a_path_that_is_in_use \
    '(pmctrace__syscall(SYS_flock, (long)file->handle, (long)PMCTRACE__LOCK_AT_ONCE) != 0' '(0'
mutant earlier_capture_lost linux/paths an_earlier_capture_is_kept \
    'pmctrace__rename(target, old)' 'remove(target)'
mutant environment_stops_the_recording linux/environment bad_counters_give \
    '"%s|%s", is_too_long' '"%s", is_too_long'
mutant old_brackets_are_misuse linux/again a_bracket_of_one_recording \
    '|| pmctrace__is_of_earlier_run(tracer, bracket.id)' ''
mutant killed_batch_leaves_no_gap windows/killed a_batch_in_the_killed \
    'if (was_killed && gap.items)' 'if (0)'

# The flight recorder
mutant save_not_trimmed consumers/events_test after_a_kept_event \
    'reader->has_span = 1;' ';'
mutant hang_not_saved linux/hitches a_frame_that_hangs \
    '(has_ended ? 0 : PMCTRACE__HANG_NS)) return;' '(has_ended ? 0 : PMCTRACE__HANG_NS) || !has_ended) return;'
mutant unsaved_hitches_not_counted linux/hitches a_hitch_that_cannot_be_saved \
    'flight->kept.unsaved_hitches += count;' ';'
