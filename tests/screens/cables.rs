//! The Cables pane, and modules on the pages of a port and a switch.

use fabrictop::workers::Request;

use super::stage::Stage;

const DIM: &str = "fault = 'dim', port = 'leaf001/7', lane = 3, db = 12";
const HOT: &str = "fault = 'module', port = 'host0009 mlx5_0/1', celsius = 75, serial = 'MT2300XX00001'";

#[test]
fn opening_the_pane_reads_every_module_and_puts_the_worst_first() {
    let mut stage = Stage::small(&[DIM, HOT]);
    stage.press("7").shows("only suspects have been read");
    assert_eq!(stage.requests(), [Request::ReadEveryModule]);
    stage.after(&[], 9).shows("the worse end of each").shows(">leaf001/7 host0007 mlx5_0 -1");
    stage.press("s End Enter Home").shows(">leaf001/9 host0009 mlx5_0");
    stage.press("/2300xx Enter").shows("1 cable").shows(">leaf001/9");
}

#[test]
fn a_link_that_has_just_gone_bad_shows_its_present_error_rate() {
    let mut stage = Stage::small(&[]);
    stage.press("3 /leaf001/7 Enter Enter").after(&["fault = 'bit-errors', port = 'leaf001/7', raw = 3e-4"], 9);
    stage.press("7 s Home Down Down Enter Home");
    assert!(stage.line(">leaf001/7").contains(" 3e-4 "));
}

#[test]
fn a_switch_s_own_port_is_no_cable() {
    Stage::demo((80, 24)).press("7 /leaf01/0 Enter").shows("0 cables");
}

#[test]
fn a_port_s_page_draws_its_lanes_and_a_switch_s_page_has_its_firmware() {
    let mut stage = Stage::small(&[DIM]);
    stage.size = (80, 60);
    stage.press("3 /leaf001/7 Enter Enter").after(&[], 5).shows("limits -8.0 to 5.0").shows("Diagnosis: No issue");
    assert!(stage.line("▲ |").starts_with("3 -1"));
    stage.press("5 Enter").after(&[], 3).shows("Firmware 31.2012.1068").shows("fans in range");
}
