//! The shipped binary under ibsim, where the relay plays the firmware. Its bytes are placed by hand, not by our code.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Fate, Lab, Wiring, run};

const VENDOR: u8 = 0x0a;
const REGISTER: usize = 36;
const PAGE: usize = 44;
const VS_KEY: [u8; 8] = *b"a secret";
const BAD_PARAMETER: u8 = 0x1c;

fn put(mad: &mut [u8], offset: usize, words: &[u16]) {
    let bytes: Vec<_> = words.iter().flat_map(|word| word.to_be_bytes()).collect();
    mad[offset..offset + bytes.len()].copy_from_slice(&bytes);
}

/// A switch's chip numbers its eight ports backwards. Port 2 of the node at `weak_lid` has a weak lane.
fn answer(mad: &mut [u8; 256], lid: u16, is_old: bool, weak_lid: u16) {
    assert_eq!(mad[3], 1, "only Gets");
    // vendstat begins with ClassPortInfo.
    if mad[16..18] == [0, 1] {
        return;
    }
    if mad[16..18] == [0, 0x17] {
        // vendstat reads the long form of the version only from models that it knows.
        put(mad, 32 + 0x02, &[0xd2f0]);
        put(mad, 32 + 0x1c, &[0x15, 0x2a11]);
        mad[32 + 0x30..][..13].copy_from_slice(b"MT_0000000062");
        put(mad, 32 + 0x44, &[0, 27, 0, 2012, 0, 1010]);
        put(mad, 32 + 0x80, &[0x0d1d, 0x01f4]);
        return;
    }
    assert_eq!(mad[24..32], VS_KEY);
    let by_ib_port = mad[REGISTER + 2] >> 6 == 1;
    let is_switch = lid <= 3;
    let port = if by_ib_port || !is_switch { mad[REGISTER + 1] } else { 9u8.saturating_sub(mad[REGISTER + 1]) };
    let is_weak = lid == weak_lid && port == 2;
    match (u16::from_be_bytes([mad[22], mad[23]]), mad[REGISTER + 7]) {
        (0x5031 | 0x5008, _) if is_old && by_ib_port => mad[5] = BAD_PARAMETER,
        (0x500a, _) => mad[REGISTER + 3] = port,
        (0x900a, _) => put(mad, REGISTER + 6, &[61 * 8, 0, 0, 0, 105 * 8]),
        (0x5031, 3) => {
            mad[PAGE + 4] = 0x23;
            mad[PAGE + 0x14..][..16].copy_from_slice(b"=cmd()\x1b[2J      ");
            mad[PAGE + 0x3c..][..16].copy_from_slice(format!("{:<16}", format!("SN{lid}-{port}")).as_bytes());
            put(mad, PAGE + 0x4c, &[58 << 8]);
            put(mad, PAGE + 0x80, &[80 << 8, 0xfb00]);
            let (good, weak, high, low) =
                if is_old { (0, -20i16 as u16, 5, -10i16 as u16) } else { (1000, 10, 3162, 100) };
            put(mad, PAGE + 0x50, &[good, good, if is_weak { weak } else { good }, good]);
            put(mad, PAGE + 0x60, &[good; 4]);
            put(mad, PAGE + 0x88, &[high, low, high, low]);
        }
        (0x5008, _) => {
            assert_eq!(mad[REGISTER + 4..REGISTER + 8], [0; 4], "nothing is cleared");
            put(mad, PAGE + 0x62, &[0x0603, 0, 0xff0f, 0, 0xff0f]);
        }
        (0x5031, 1) => put(mad, PAGE + 6, &[128]),
        (0x5031, 6) => put(mad, PAGE + 2, &[2, 0, 37]),
        _ => mad[5] = 0x14,
    }
}

#[test]
#[ignore = "needs ibsim, OpenSM and infiniband-diags"]
fn planted_values_are_read_from_new_firmware_and_from_old() {
    let mut lab = Lab::start(Wiring::small().made_by_nvidia());
    let (weak_lid, guid) = (lab.wiring.lid("leaf1"), format!("{:#018x}", lab.wiring.guid("leaf1")));
    let lids = fs::read_to_string(lab.folder().join("guid2lid")).unwrap();
    let port_guids = lids.lines().filter_map(|line| line.split_whitespace().next());
    let vs_keys: String = port_guids.map(|guid| format!("{guid} {:#x}\n", u64::from_be_bytes(VS_KEY))).collect();
    fs::write(lab.folder().join("guid2vskey"), vs_keys).unwrap();
    // ibsim's switches do not claim the vendor class in their PortInfo.
    lab.relay().on_answer(|answer| {
        if answer.view().class().is_smp() && answer.view().attribute().0 == 0x15 {
            answer.mad[64 + 21] |= 0x10;
        }
    });
    for is_old in [false, true] {
        lab.relay().on_query(move |query| {
            if query.view().class().0 != VENDOR {
                return Fate::Forward;
            }
            let lid = query.destination();
            answer(&mut query.mad, lid, is_old, weak_lid);
            Fate::Answer
        });
        let document: Value = serde_json::from_str(&run(lab.fabrictop().args(["cables", "--json"])).success()).unwrap();
        let leaf = document["nodes"].as_array().unwrap().iter().find(|node| node["guid"] == guid).unwrap();
        let port = &leaf["ports"][1];
        assert_eq!(
            (&port["module"]["serial"], &port["module"]["rx_dbm"]),
            (&json!(format!("SN{weak_lid}-2")), &json!([0.0, 0.0, -20.0, 0.0]))
        );
        assert_eq!((&port["ber"]["raw"], &port["last_down"]["reason"]), (&json!(3e-6), &json!("the peer was reset")));
        assert_eq!((&leaf["celsius"], &leaf["unsupported"]), (&json!(61.0), &json!(["fans"])));
        assert_eq!(
            (&port["diagnosis"], &port["diagnosis_is_complaint"]),
            (&json!("Troubleshooting in process"), &Value::Null)
        );
        let findings = document["findings"].as_array().unwrap();
        assert_eq!(
            (findings.len(), &findings[0]["kind"], &findings[0]["ends"][0]),
            (1, &json!("weak-link"), &json!({"guid": guid, "port": 2}))
        );

        let theirs = run(lab.command("vendstat").args(["-N", &weak_lid.to_string()])).success();
        for field in ["version", "psid"] {
            assert!(theirs.contains(leaf["firmware"][field].as_str().unwrap()), "{theirs}");
        }
    }
    assert!(run(lab.fabrictop().args(["cables", "--csv"])).success().contains(",'=cmd()?[2J,"));
}

#[test]
#[ignore = "needs ibsim, OpenSM and infiniband-diags"]
fn firmware_that_never_answers_changes_no_status_and_the_sm_lives() {
    let mut lab = Lab::start(Wiring::small().made_by_nvidia());
    lab.set_counter("leaf0", 1, "PortCounters.SymbolErrorCounter", 65535);
    let [asking, not_asking] = [&[][..], &["--no-vendor"]].map(|flags| {
        let document = run(lab.fabrictop().arg("snapshot").args(flags)).success();
        (
            document.contains(r#""unsupported":["firmware"]"#),
            run(lab.fabrictop().arg("check").args(flags)).status.code(),
        )
    });
    assert_eq!([asking, not_asking], [(true, Some(1)), (false, Some(1))]);
    assert!(run(&mut lab.command("sminfo")).success().contains("SMINFO_MASTER"));
}
