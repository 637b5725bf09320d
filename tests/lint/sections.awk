# Checks that the header's sections are those that its manual lists, that each @tag in a comment is one of them, and that
# a section uses only private names that are defined above it. The compiler would let a prototype or a macro reach down.
# Only the interfaces may declare what is defined later: @api, and the back ends' @system and @back-end.
#
# Fields are checked by name, for the two ways round that order which a compiler allows: the tracer must hold no field
# that only consumers or the recorder use, and only the summary's own sections may use its fields.

function complain(text) {
    print FILENAME ": " text
    failed = 1
}

function without_comments(text,    kept, at) {
    for (kept = ""; at = index(text, in_comment ? "*/" : "/*"); in_comment = !in_comment) {
        if (!in_comment) kept = kept substr(text, 1, at - 1)
        text = substr(text, at + 2)
    }
    return in_comment ? kept : kept text
}

function note_names(code,    name) {
    while (match(code, PRIVATE)) {
        name = substr(code, RSTART, RLENGTH)
        if (!(name in first_used)) first_used[name] = section
        code = substr(code, RSTART + RLENGTH)
    }
}

# A statement at file scope may span lines, and ends at its first brace or semicolon.
function note_definition(code,    name) {
    if (code ~ /^#define/) name = match(code, "^#define " PRIVATE) ? substr(code, 9, RLENGTH - 8) : ""
    else if (code ~ /^[A-Za-z]/) statement = code
    else if (statement != "") statement = statement code
    if (statement ~ /[;{]/) {
        sub(/[;=].*/, "", statement)
        if (statement ~ /[{]/ && match(statement, PRIVATE " ?[({]")) name = substr(statement, RSTART, RLENGTH - 1)
        statement = ""
    }
    sub(/ /, "", name)
    if (name != "" && !(name in defined)) defined[name] = section
}

function note_fields(code,    name) {
    if (code ~ /^}/) in_struct = 0
    if (in_struct) gsub(/\[[^]]*\]/, "", code)
    while (match(code, in_struct ? "[a-z_0-9]+[,;]" : "(->|[.])[a-z_][a-z_0-9]*")) {
        name = substr(code, RSTART, RLENGTH)
        code = substr(code, RSTART + RLENGTH)
        gsub(/[-.>,;]/, "", name)
        if (!in_struct) used[name, part] = section
        else if ((name in declared) && declared[name] != part) declared[name] = "several"
        else declared[name] = part
    }
    if ($0 ~ /^(typedef )?struct [a-z_]+ [{]/) in_struct = 1
}

BEGIN { PRIVATE = "(pmctrace|PMCTRACE)__[A-Za-z_0-9]+" }

/^ *SECTIONS$/ { in_list = 1 }
/^\/\* ==== @[a-z-]+ ==== \*\/$/ {
    in_list = 0
    section = $3
    found = found " " section
    is_section[section] = 1
    if (section == "@explain") has_left_tracer = 1
    part = section ~ /^@(statistics|summary)/ ? "summary" : has_left_tracer ? "consumers" : "tracer"
    if (section == "@api") part = "api"
}
{
    for (rest = $0; match(rest, /(^| |\()@[a-z][a-z-]*/); rest = substr(rest, RSTART + RLENGTH)) {
        tag = substr(rest, RSTART, RLENGTH)
        sub(/^[^@]/, "", tag)
        mentioned[tag] = FNR
        if (in_list && /^     /) listed = listed " " tag
    }
    code = without_comments($0)
    note_names(code)
    note_definition(code)
    note_fields(code)
}

END {
    if (found == "" || listed != found) complain("the manual lists" listed "\nbut the sections are" found)
    for (tag in mentioned)
        if (!(tag in is_section)) complain("line " mentioned[tag] " names " tag ", which is no section")
    for (name in defined)
        if (first_used[name] != defined[name] && first_used[name] !~ /^@(api|system|back-end)$/)
            complain(first_used[name] " uses " name ", which is defined below it, in " defined[name])
    for (name in declared) {
        if (!((name, "consumers") in used)) continue
        if (declared[name] == "summary") complain(used[name, "consumers"] " uses the summary's field " name)
        if (declared[name] == "tracer" && !((name, "tracer") in used))
            complain("the tracer holds the field " name " only for " used[name, "consumers"])
    }
    exit failed
}
