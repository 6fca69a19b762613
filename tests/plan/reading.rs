//! Plans as people have them.

use std::io::Cursor;

use fabrictop::{
    fabric::plan::Plan,
    formats::plan::{parse_csv, parse_xlsx},
};
use proptest::{prelude::*, test_runner::RngSeed};

use super::{
    rig::{HEADINGS, cluster, compare, parse},
    workbook::workbook,
};

fn cables(plan: &Plan) -> Vec<String> {
    let lines = plan.cables.iter().map(|cable| {
        let [a, b] = cable.ends.each_ref().map(|end| format!("{} {} [{}]", end.node, end.port, end.position));
        format!("{}: {a} {b} {}", cable.row.line, cable.label.as_deref().unwrap_or("-"))
    });
    let omissions = plan.omissions.iter().map(ToString::to_string);
    lines.chain(plan.left_out.iter().map(ToString::to_string)).chain(omissions).collect()
}

fn refusal(text: &str) -> String {
    parse_csv("plan.csv", text, &mut Plan::default()).unwrap_err().to_string()
}

#[test]
fn each_tools_headings_are_known() {
    for (text, expected) in [
        ("#StartDevice,StartPort,EndDevice,EndPort,LinkType\na,1,b,2, Data", "2: a 1 [] b 2 [] -"),
        (
            "rack #,U height,#Fields:StartDevice,StartPort,,EndDevice,EndPort,U height,,\nB9,38,a,1,x,b,2,7,,",
            "2: a 1 [rack B9, U38] b 2 [unit 7] -",
        ),
        (
            "Rack,U,A-Node Name,A-Type,A-Port,Rack,U,Z-Node Name,Z-Port\nB9,38,a,switch,1,C1,U7,b,2",
            "2: a 1 [rack B9, U38] b 2 [rack C1, U7] -",
        ),
        ("Protocol,A-Node,A-Port,Z-Node,Z-Port\nib,a,1,b,2", "2: a 1 [] b 2 [] -"),
        ("Rack,U,Name,HCA/Port,Rack,U,Name,Port\nB9,38,a,1,C1,7,b,2", "2: a 1 [rack B9, U38] b 2 [rack C1, U7] -"),
        ("Rack,U,Name,HCA/Port,Rack,Name,Name,Port\nB9,38,a,1,C1,7,b,2", "2: a 1 [rack B9, U38] b 2 [rack C1] -"),
        ("Label,Device A,Termination A,Rack B,Device B,Termination B\n#7,a,1,C1,b,2", "2: a 1 [] b 2 [rack C1] #7"),
        ("side_b_name,side_b_device,side_a_name,side_a_device,label\n2,b,1,a,C-1", "2: a 1 [] b 2 [] C-1"),
    ] {
        assert_eq!(cables(&parse(text)), [expected]);
    }
}

#[test]
fn separators_titles_and_empty_rows_change_only_the_line() {
    let clean = "Rack 7, second draft\n\nA_NODE,a port,b_node,b_port\n,,,\n\n a , \"1\",b,2\n# c,1,d,2\nTotal,1,,2\n";
    for separator in [",", ";", "\t", "|"] {
        for line_end in ["\n", "\r\n", "\r"] {
            assert_eq!(cables(&parse(&clean.replace(',', separator).replace('\n', line_end))), ["6: a 1 [] b 2 [] -"]);
        }
    }
}

#[test]
fn no_row_is_lost_without_a_word() {
    let plan =
        parse(&format!("{HEADINGS}a,1,b,1,fast\n#N/A,5,b,5\na,6,b,6,25G,#REF!\na,2,b,2,,\"C-1\na,3,b,3\na,4,b,4\n"));
    let expected = [
        "2: a 1 [] b 1 [] -",
        "4: a 6 [] b 6 [] -",
        "plan.csv: line 3: the formula for a node has failed with #N/A",
        "plan.csv: line 5: a quote is not closed, and takes in all up to line 7",
        "plan.csv: line 2: passed over 2 rates unlike 4xNDR, NDR, 400G or 400000: fast, 25G",
        "plan.csv: line 4: passed over 1 label that cannot be read: #REF!",
    ];
    assert_eq!(cables(&plan), expected);
}

#[test]
fn a_file_that_is_no_plan_is_told_what_would_be() {
    let message = refusal("Rack 7\nFrom;Port;To;Far port\na;1;b;2\n");
    assert!(message.contains(r#"Found: "From", "Port", "To", "Far port". Accepted: a_node, a_port"#), "{message}");
    assert_eq!(refusal(HEADINGS), "the plan has no cable below its headings");
    assert!(refusal("PK\x03\x04\0\0").starts_with("not text"));
}

#[test]
fn a_workbooks_visible_sheets_are_one_plan() {
    let headings = "A-Node Name,A-Port,Z-Node Name,Z-Port";
    let file = workbook(
        &[],
        &[
            ("name='Notes'", "Ask before changing"),
            ("name='Hosts'", &format!("Rack 7\n\n{headings}\na,1,b,mlx5_0\na,@45000,c,mlx5_0")),
            ("name='Old' state='hidden'", &format!("{headings}\na,1,x,1")),
            ("name='Uplinks'", &format!("{headings}\na,1/3,d,2")),
        ],
    );
    let mut plan = Plan::default();
    parse_xlsx("plan.xlsx", Cursor::new(file), &mut plan).unwrap();
    let read = cables(&plan);
    assert_eq!(
        (&read[..2], read.len()),
        (&["4: a 1 [] b mlx5_0 [] -".to_owned(), "2: a 1/3 [] d 2 [] -".into()][..], 3)
    );
    assert!(read[2].starts_with("plan.xlsx, sheet Hosts: line 5: the spreadsheet has made a date"), "{}", read[2]);
    assert!(parse_xlsx("plan.xlsx", Cursor::new(HEADINGS), &mut plan).unwrap_err().to_string().contains("xlsx"));
}

const ANY_END: &str = "(leaf[125]|spine|gpu0[125]|gpu01 mlx5_0|é|),(9|10|33|1|1/5/2|mlx5_[01]|Blade 1_Port 1/1|999|)";

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn neither_the_order_of_rows_nor_of_ends_changes_what_is_planned(rows in prop::collection::vec((ANY_END, ANY_END), 4..12)) {
        let topology = cluster();
        let counts = |rows: String| {
            let tally = compare(&topology, &format!("{HEADINGS}{rows}")).tally(None);
            (tally.planned, tally.right, tally.miswired + tally.missing, tally.left_out)
        };
        let forwards = rows.iter().map(|(a, b)| format!("{a},{b}\n")).collect();
        let backwards = rows.iter().rev().map(|(a, b)| format!("{b},{a}\n")).collect();
        prop_assert_eq!(counts(forwards), counts(backwards));
    }
}
