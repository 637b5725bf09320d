# CSV, trace and terminal text, read back by standard parsers.
# shellcheck shell=bash

parse() { must env NODE_PATH=/usr/share/nodejs node "$SUITE/parse.cjs" "$@"; }

test_hostile_text_stays_text() {
    forge a.pmc < <(parse script)
    view a.pmc --csv a.csv --trace a.json
    parse csv a.csv
    parse trace a.json
    view a.pmc && parse terminal out
    view a.pmc --baseline a.pmc --top 1000 --json changes.json && parse terminal out && parse comparison changes.json
    view a.pmc --hot '*' && parse terminal out
    view_exits 2 a.pmc --label absent && parse terminal err
    view a.pmc --html a.html && lacks a.html '<script>alert'
}

test_a_label_may_be_typed_as_it_is_shown() {
    forge a.pmc <<<$'result a%0Ab%FF id=1\nresult other id=2\nresult größe id=3'
    view a.pmc --label 'a\x0Ab\xFF' && same "$(tree_labels)" 'a\x0Ab\xFF'
    same "$(csv_column id a.pmc --label größe)" 3
}

test_every_field_is_exact() {
    forge a.pmc <<'END'
counters instructions cycles
thread 4294967295 main
result big thread=4294967295 id=18446744073709551615 parent=8 depth=1 tag=9007199254740993 items=6 start=1234567890123456 wall=1005 cpu=900 c0=18446744073709551615 c1=9007199254740991
result lost id=2 start=10 wall=5 status=LOST
result NULL id=0 status=EXPIRED items=40
END
    view a.pmc --csv a.csv --trace a.json
    must diff - <(cut -d , -f 1-17 a.csv) <<'END'
label,status,file,thread_id,thread_name,id,parent_id,depth,tag,items,start_ns,wall_ns,cpu_ns,context_switches,instructions,cycles,cause
big,OK,1,4294967295,main,18446744073709551615,8,1,9007199254740993,6,1234567890123456,1005,900,2,18446744073709551615,9007199254740991,
lost,LOST,1,1,,2,0,0,0,0,10,5,,,,,
,EXPIRED,1,,,,,,,40,,,,,,,
END
    must diff - <(parse events a.json | sed 's/"why":"[^"]*ring_size[^"]*",//') <<'END'
{"ph":"M","name":"process_name","pid":1,"args":{"name":"a.pmc"}}
{"ph":"M","name":"40 results missing","pid":1,"tid":0,"args":{"status":"EXPIRED","items":40}}
{"ph":"X","name":"big","pid":1,"tid":4294967295,"ts":1234567890123.456,"dur":1.005,"args":{"status":"OK","tag":"9007199254740993","items":6,"cpu_ns":900,"context_switches":2,"instructions":"18446744073709551615","cycles":9007199254740991}}
{"ph":"X","name":"lost","pid":1,"tid":1,"ts":0.01,"dur":0.005,"args":{"status":"LOST","tag":0,"items":0}}
{"ph":"M","name":"process_name","pid":1,"args":{"name":"a.pmc (40 results missing, 40 of them at times not known)"}}
{"ph":"M","name":"thread_name","pid":1,"tid":4294967295,"args":{"name":"main"}}
END
}

test_each_file_is_a_process_of_the_trace() {
    forge_game a.pmc
    forge b.pmc </dev/null
    view a.pmc b.pmc ./a.pmc --trace a.json
    parse events a.json >listed
    same "$(grep '"X"' listed | grep -o '"pid":[0-9]*' | uniq -c | xargs)" "9 pid:1 9 pid:3"
}
