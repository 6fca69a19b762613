//! What a cabling plan adds to the screens.

use std::sync::Arc;

use fabrictop::{
    fabric::plan::Plan,
    formats::plan,
    health::{Snapshot, plan::PlanMatch},
};

use super::stage::{COLOUR, Stage};

const PLAN: &str = "a_node,a_port,b_node,b_port,label,a_rack,a_unit\n\
    leaf002,1,host0033,mlx5_0,C-17,B09,38\n\
    leaf002,20,host0099,mlx5_0,C-18,B09,38\n";

#[test]
fn racks_and_labels_are_shown_and_found_and_the_faceplate_marks_what_is_left() {
    let mut snapshot = Snapshot::clone(&Stage::small(&[]).snapshot());
    let mut parsed = Plan::default();
    plan::parse_csv("plan.csv", PLAN, &mut parsed).unwrap();
    snapshot.set_plan(Arc::new(PlanMatch::new(Arc::new(parsed), &snapshot.topology, &snapshot.hosts)));
    let stage = || {
        let mut stage = Stage::showing(snapshot.clone(), COLOUR);
        stage.size = (100, 60);
        stage
    };
    stage()
        .press("2 /c-17 Enter")
        .shows("leaf002/1")
        .lacks("leaf002/2")
        .press("Enter")
        .shows("cable C-17")
        .shows("rack B09, U38");
    stage()
        .press("5 /b09 Enter")
        .shows("leaf002")
        .lacks("leaf001")
        .press("Enter")
        .shows("rack B09, U38")
        .shows("missing");
}
