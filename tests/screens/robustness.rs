//! No size, key or name breaks the screen.

use std::sync::{Arc, LazyLock};

use fabrictop::{
    fabric::Observation,
    health::Snapshot,
    ui::{Effect, keys},
};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::{
    lists::RISING,
    stage::{COLOUR, PLAIN, Stage},
};

const HOSTILE: &str = r#"fault='rename', node='host0003', name="計 \u001b[2J\u009b\u202e\n$(reboot);'x""#;

/// Moments that differ in their nodes, their numbering and their findings.
static MOMENTS: LazyLock<[Arc<Snapshot>; 4]> = LazyLock::new(|| {
    let mut stage = Stage::small(&[RISING, HOSTILE]);
    let first = stage.snapshot();
    let troubled =
        stage.after(&["fault='kill', node='leaf002'", "fault='trap', port='leaf001/2', number=129"], 20).snapshot();
    let tiny = Snapshot::from(Observation { topology: fabrictop::sim::fat_tree(2).unwrap(), ..Observation::default() });
    [first, troubled, Arc::new(tiny), Arc::default()]
});

#[test]
fn every_screen_draws_at_every_small_size() {
    for keys in [
        "1",
        "2 s",
        "3",
        "4",
        "5",
        "5 Enter",
        "5 v",
        "5 v Enter",
        "5 v v v v",
        "6",
        "Enter a",
        "Enter",
        "Enter u",
        "X",
        "t",
        "?",
        "/a",
    ] {
        let mut stage = Stage::showing(MOMENTS[1].clone(), COLOUR);
        let usual = stage.press(keys).text();
        for size in (0..12).flat_map(|width| (0..12).map(move |height| (width, height))) {
            stage.size = size;
            assert_eq!(stage.buffer().content.len(), usize::from(size.0 * size.1));
        }
        stage.size = (80, 24);
        assert_eq!(stage.text().lines().last(), usual.lines().last(), "{keys}");
    }
}

#[test]
fn a_hostile_name_stays_text_on_the_screen_and_out_of_the_ticket_s_commands() {
    let mut stage = Stage::showing(MOMENTS[0].clone(), COLOUR);
    stage.size = (200, 60);
    stage.press("2").shows("?[2J???$(reboot)").press("t");
    let Effect::Copy(ticket) = &stage.effects[0] else { panic!("{:?}", stage.effects) };
    assert!(!ticket.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'), "{ticket:?}");
    assert!(ticket.lines().filter(|line| line.contains("mlxlink -d")).all(|line| !line.contains("reboot")), "{ticket}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_keys_at_any_size_on_any_snapshot_draw_inert_text(
        theme in select(vec![COLOUR, PLAIN]),
        steps in prop::collection::vec(
            (select(keys::bindings().flat_map(|binding| binding.keys.split(' ')).collect::<Vec<_>>()), 0..40usize, 0..220u16, 0..70u16),
            1..40,
        ),
    ) {
        let mut stage = Stage::showing(MOMENTS[0].clone(), theme);
        for (key, moment, width, height) in steps {
            MOMENTS.get(moment).into_iter().for_each(|snapshot| stage.show(snapshot.clone()));
            stage.size = (width, height);
            let text = stage.press(key).text();
            prop_assert!(!text.contains(|c: char| c.is_control() && c != '\n'));
            prop_assert!(theme.unicode || text.is_ascii());
        }
    }
}
