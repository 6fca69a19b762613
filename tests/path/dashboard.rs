//! `P`.

use fabrictop::workers::Request;

use crate::screens::stage::Stage;

#[test]
fn the_path_is_live_and_enter_opens_a_hop() {
    let by_port_33 = r#"fault = "route", node = "leaf001", to = "host0040", exit = 33"#;
    let mut stage = Stage::small(&[by_port_33]);
    stage.press("P host0001 Enter").shows("Give both ends");
    stage.press("Space host0040 Space mlx5_0 Enter").shows("has not been read");
    stage.after(&[], 2).shows("Path from host0001 mlx5_0 to host0040 mlx5_0").shows("No findings on these routes.");
    stage.shows("33 to 1 4xNDR").shows("adaptive routing");

    let errors = r#"fault = "rate", port = "spine001/1", counter = "SymbolErrorCounter", per_second = 500"#;
    let selected = stage.after(&[errors], 6).line("WORST bad-link");
    assert!(selected.starts_with('>') && selected.contains("33 to 1"), "{selected}");
    stage.press("Enter").shows("spine001/1 ↔ leaf001/33").press("Esc").shows("Path from");

    stage.after(&[r#"fault = "route", node = "spine001", to = "host0040", exit = 255"#], 11);
    stage.shows("Ends here: spine001 has no route");
    for size in [(0, 0), (3, 2), (20, 6), (200, 50)] {
        stage.size = size;
        stage.press("G g");
    }
    stage.shows("host0040 mlx5_0 to host0001 mlx5_0").press("Esc").lacks("Path from");
    assert_eq!(stage.requests().last(), Some(&Request::Trace(Vec::new())));
}

#[test]
fn a_name_that_fits_nothing_stays_in_the_prompt() {
    let mut stage = Stage::small(&[]);
    stage.press("P host0001 Space gpu9 Enter").shows("No path: no node has the name, GUID or LID \"gpu9\"");
    assert_eq!(stage.shows("host0001 gpu9").requests(), []);
}
