# awk -F, -v capture=N -v crash_frame=N -v exact=COUNTER -f zone_counts.awk COUNTS CSV: compares a capture with what
# host.cpp printed. Prints each difference, and nothing if there is none.

NR == FNR {
    known[$4] = 1
    if ($1 != capture) next
    opened[$3, $4] = $5
    is_whole[$3] = $2 == "whole"
    whole_frames += is_whole[$3]
    next
}

FNR == 1 {
    for (i = 1; i <= NF; i++) at[$i] = i
    next
}

# A zone that was open at the capture's end is no loss. It has no tag yet.
!($at["label"] in known) && $at["label"] != "broken script" { print "no such label: " $0 }
$at["status"] == "OFF" && $at["id"] { next }

$at["status"] != "OK" { print "not OK: " $0 }
$at["tag"] != crash_frame { recorded[$at["tag"], $at["label"]]++ }

# Where the capture has the exact counter, each zone must have counted the zones inside it, which come before it.
exact in at && is_whole[$at["tag"]] {
    zones_inside[$at["parent_id"]] += 1 + zones_inside[$at["id"]]
    if ($at[exact] != zones_inside[$at["id"]] + 0) print "it has " zones_inside[$at["id"]] + 0 " zones inside: " $0
}

END {
    if (!whole_frames) print "the host recorded no whole frame"
    for (zone in recorded) opened[zone] += 0
    for (zone in opened) {
        split(zone, part, SUBSEP)
        if (is_whole[part[1]] ? recorded[zone] != opened[zone] : recorded[zone] > opened[zone])
            print "frame " part[1] " has " recorded[zone] + 0 " of " part[2] ", and the host opened " opened[zone]
    }
}
