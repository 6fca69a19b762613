//! Files and values as people type them, or paste them from elsewhere.

use crate::rig::Rig;

#[test]
fn a_name_map_may_have_any_quotes_and_a_guid_in_groups_is_named() {
    let rig = Rig::new();
    for line in ["0x0002c90300100300 “rack A”", "\"0x0002c90300100300\",\"rack A\"", "0x0002c90300100300 : rack A"]
    {
        rig.write("names", line);
        rig.run("links --node-name-map @names").gives(0).says("\nrack A/1 ");
    }
    rig.write("names", "0002:c903:0010:0300 \"rack A\"");
    rig.run("links --node-name-map @names").gives(2).says("line 1: \"0002:c903:0010:0300\" is not a GUID");
}

#[test]
fn a_mutes_time_needs_a_zone_and_no_quotes() {
    let rig = Rig::new();
    let list = |until: &str| {
        let mute = "id = 'no-sm:fabric'\nreason = 'r'\nuser = 'u'\nsince = 2026-12-25T09:00:00Z";
        rig.write("mutes", format!("format = 4\n[[mute]]\n{mute}\nuntil = {until}"));
        rig.run("mute --list --mutes @mutes")
    };
    for until in ["2027-02-03T11:40:00Z", "2027-02-03 12:40:00+01:00", "'2027-02-03T11:40Z'"] {
        list(until).gives(0).says("until 2027-02-03 11:40 UTC");
    }
    for until in ["2027-02-03", "2027-02-03T11:40:00", "'2027-02-03 11:40'", "7"] {
        list(until).gives(2).says("line 7: give a day, a time and its zone");
    }
}

#[test]
fn a_comma_in_a_time_and_curly_quotes_are_named() {
    let rig = Rig::new();
    rig.run("mute --nodes gpu01 --for 1,500m").gives(2).says("a comma in a number is ambiguous");
    rig.run("mute --nodes gpu01 --for '1h, 30m'").gives(0).says("for 1h 30m");
    rig.configure("interval = '1,500ms'");
    rig.run("check").gives(2).says("a comma in a number is ambiguous");
    rig.configure("interval = “5s”");
    rig.run("check").gives(2).says("this line holds curly quotes");
}

#[test]
fn a_jobs_line_may_have_a_byte_order_mark_and_a_last_bar_and_one_in_quotes_is_shown() {
    let rig = Rig::new();
    rig.configure(&format!("jobs_command = 'cat \"{}\"'", rig.file("jobs").display()));
    for line in ["\u{feff}7|ann|1798190000||gpu01\r\n", "7|ann|1798190000||gpu01|\n"] {
        rig.write("jobs", line);
        rig.run("job 7").says("Job 7 (ann) on gpu01, since 2026-12-25 09:13:20 UTC");
    }
    rig.write("jobs", "\"7|ann|1798190000||gpu01\"\n");
    rig.run("job 7").gives(3).says("line 1 is: \"7|ann|1798190000||gpu01\"");
}
