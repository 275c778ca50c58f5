//! Tables of text, as people and their programs save them.

use super::folder::Folder;

fn with(text: &str) -> Folder {
    let folder = Folder::new();
    folder.write("a.csv", text);
    folder
}

#[test]
fn an_index_in_a_name_is_not_a_unit() {
    for (fitted, given) in [
        ("pos[0],pos[1],pos[2]", "Pos[2],Pos[1],Pos[0]"),
        ("pos[0],pos[1],pos[2]", "pos[2] (m),pos[1] (m),pos[0] (m)"),
        ("q(1) [rad],q(2) [rad],q(3) [rad]", "q_3,q_2,q_1"),
        ("pos[x],pos[y],pos[z]", "POS[Z],POS[Y],POS[X]"),
        ("pos[x],pos[y],pos[z]", "pos[z] (m),pos[y] (m),pos[x] (m)"),
        ("x,y,z", "action.z,action.y,action.x"),
        ("pan.pos,lift.pos,grip.pos", "grip,lift,pan"),
        ("arm (left),arm (right),Grip", "grip,Arm (Right),Arm (Left)"),
    ] {
        let folder = with(&format!("{fitted}\n1,2,3\n"));
        folder.fit("a.csv");
        folder.write("a.csv", &format!("{given}\n3,2,1\n"));
        folder.encode("a.csv").assert("0: 1 2 3", "matched by name");
    }
    let folder = with("pos[0],pos[1],x (m)\n1,2,3\n");
    folder.fit("a.csv");
    folder.write("a.csv", "pos[1],pos[2],x (m)\n1,2,3\n");
    folder.assert_refused("encode codec.json a.csv -o t", "but the codec's are");
    folder.write("a.csv", "pos[0],pos[1],x (mm)\n1,2,3\n");
    folder.encode("a.csv").assert("0: 1 2 3", "units differ");
}

#[test]
fn a_mark_that_may_part_thousands_is_refused_unless_the_file_settles_it() {
    for (text, as_point, as_comma) in [
        ("a\tb\n995\t1\n1,000\t2\n", "995 1, 1000 2", "995 1, 1 2"),
        ("a;b\n995;1\n1.000;2\n", "995 1, 1 2", "995 1, 1000 2"),
        ("a;b\n95;1\n1.000;2\n", "95 1, 1 2", "95 1, 1000 2"),
        ("a,b\n995,0.5\n\"-1,000\",2\n", "995 0.5, -1000 2", "995 0.5, -1 2"),
        ("a;b\n0,5;1\n1.000;2\n", "0.5 1, 1 2", "0.5 1, 1000 2"),
    ] {
        let folder = with(text);
        folder.assert_unfit("a.csv", "line 3: \"");
        folder.assert_unfit("a.csv", "is ambiguous");
        folder.round_trip("a.csv --decimal point").assert(&format!("0: {as_point}"), "");
        folder.round_trip("a.csv --decimal comma").assert(&format!("0: {as_comma}"), "");
    }
    for (text, expected) in [
        ("a\tb\n1,500\t1\n2\t0,5\n", "1.5 1, 2 0.5"),
        ("a\tb\n1,500\t1\n2\t1,234.5\n", "1500 1, 2 1234.5"),
        ("a;b\n1.500;1\n2;1.234,5\n", "1500 1, 2 1234.5"),
        ("a;b\n1 500,5;1'000\n\u{2212}2;1\n", "1500.5 1000, -2 1"),
        ("a\tb\n1.500\t1.000\n2.500\t3.000\n", "1.5 1, 2.5 3"),
    ] {
        with(text).round_trip("a.csv").assert(&format!("0: {expected}"), "");
    }
}

#[test]
fn bookkeeping_and_text_are_left_out_by_name() {
    for (text, left_out) in [
        ("time,x\n0.1,1\n0.1,2\n0.2,3\n", "time"),
        ("t,x\n0.1,1\n0.1,2\n0.2,3\n", "t"),
        ("x,Timestamp_ns\n1,5\n2,\n3,7\n", "Timestamp_ns"),
        ("x,header.stamp\n1,5\n2,5\n3,5\n", "header.stamp"),
        ("x,SimTime\n1,5\n2,6\n3,7\n", "SimTime"),
        ("x,sec,nanosec\n1,5,8\n2,5,9\n3,6,0\n", "nanosec"),
        ("level_0,x\n0,1\n1,2\n2,3\n", "level_0"),
        ("episode,x,delta_time\n0,1,0.021\n0,2,0.019\n0,3,0.02\n", "delta_time"),
        ("x,step\n1,0\n2,0\n3,1\n", "step"),
        ("x,task_index\n1,0\n2,0\n3,0\n", "task_index"),
        ("when,x\n2024-01-01 10:00,1\n2024-01-01 10:01,2\n2024-01-01 10:02,3\n", "when"),
        ("x,task\n1,\"pick, place\"\n2,\n3,lift; drop\n", "task"),
        ("x,note\n1,7\n2,slow\n3,\"two\nlines\"\n", "note"),
    ] {
        with(text).round_trip("a.csv").assert("0: 1, 2, 3", &format!("{left_out:?}"));
    }
    with("1,1,pick\n2,3,pick\n").round_trip("a.csv").assert("0: 1 1, 2 3", "column 3");
    with("x,grip\n1,True\n2,False\n").round_trip("a.csv").assert("0: 1 1, 2 0", "");
    with("x,time,y\n1,2,3\n").round_trip("a.csv --columns y,time").assert("0: 3 2", "");
}

#[test]
fn a_damaged_action_is_not_taken_for_text() {
    for (text, cause) in [
        ("x,y\n1,oops\n2,3\n", r#"line 2: column 2: "oops" is not a number"#),
        ("x,y\n1,NA\n2,NA\n3,4\n", r#"line 2: column 2: "NA" is no value"#),
        ("x,y\n1,#DIV/0!\n2,#DIV/0!\n3,4\n", "line 2: column 2"),
        ("x,y\n1,0.5 m\n2,0.6 m\n", r#""0.5 m" is not a number"#),
        ("x,y\n1,\"[0.5, 1]\"\n", r#""[0.5, 1]" is not a number"#),
        ("time,x\n0,1\n1,2\nTotal,3\n", r#""Total" is not a number"#),
        ("x,note\n1,\"open\n2,ok\n3,ok\n", "line 2 opens a quote"),
        ("0,1,pick\n2,3,place\n", "may be a header"),
        ("episode,x\n1,1\n,2\n", "line 3: column 1"),
        ("step,x\n0,1\n1,2\n0,3\n1,4\n", "two rows have 0 for their `step`"),
    ] {
        with(text).assert_unfit("a.csv", cause);
    }
}

#[test]
fn rows_keep_their_episodes_and_follow_their_frames() {
    for (text, episodes, note) in [
        ("episode,x\n17,1\n3.0,2\npick,3\n", "17: 1; 3: 2; pick: 3", ""),
        ("episode,frame,x\n9,1,4\n5,1,2\n9,0,3\n5,0,1\n", "5: 1, 2; 9: 3, 4", "sorted"),
        ("episode,frame,x\n9,1,4\n9,0,3\n5,1,2\n5,0,1\n", "5: 1, 2; 9: 3, 4", "sorted"),
        ("episode,time,x\n5,0.2,2\n5,0.1,1\n", "5: 1, 2", "sorted"),
        ("episode,sim_time_ms,x\n5,2,2\n5,1,1\n", "5: 1, 2", "sorted"),
        ("time,x\n0.2,1\n0.3,2\n0.1,3\n", "0: 1, 2, 3", "go back in time"),
    ] {
        with(text).round_trip("a.csv").assert(episodes, note);
    }
}

#[test]
fn a_column_that_the_codec_names_stays_an_action() {
    let folder = with("time,step,x\n5,1,1\n5,0,2\n");
    folder.fit("a.csv --columns time,step,x");
    folder.encode("a.csv").assert("0: 5 1 1, 5 0 2", "");
    with("t,T\n1,9\n2,8\n").round_trip("a.csv").assert("0: 9, 8", r#""t""#);
}

#[test]
fn an_index_finger_is_an_action() {
    with("thumb,index\n1,9\n2,8\n").round_trip("a.csv").assert("0: 1 9, 2 8", "");
    with("wrist,Index\n1,0.5\n2,0.3\n").round_trip("a.csv").assert("0: 1 0.5, 2 0.3", "");
    with("index,thumb\n0,9\n1,8\n").round_trip("a.csv").assert("0: 9, 8", r#""index""#);
    with("wrist,index\n2,1\n1,0\n").round_trip("a.csv").assert("0: 1, 2", "sorted");
}

#[test]
fn a_row_of_empty_fields_is_listed_unless_it_ends_the_file() {
    with("x,y\n1,2\n,\n3,4\n").round_trip("a.csv").assert("0: 1 2, 3 4", "left out: 3");
    with("x,y\n1,2\n\n3,4\n,\n,\n").round_trip("a.csv").assert("0: 1 2, 3 4", "");
}
