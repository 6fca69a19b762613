//! The one table of keys. Dispatch, the footer, the help and docs/keys.md all come from it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use jiff::SignedDuration;

use super::{panes::PANES, place::Place, widgets::Motion};
use crate::workers::Seek;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Quit,
    Suspend,
    Repaint,
    Help,
    /// The pane whose number was pressed.
    ShowPane,
    NextPane(isize),
    Move(Motion),
    Open,
    Back,
    Filter,
    Scope,
    Trace,
    Subnets,
    Pause,
    Copy,
    Ticket,
    Save,
    Rediscover,
    SortMenu,
    NextSort(isize),
    Reverse,
    NextView,
    NextAmount,
    Shade,
    AllCounters,
    Bits,
    AllPorts,
    Suppress,
    Zero,
    Unzero,
    Mute,
    Maintenance,
    OtherEnd,
    OpenNode,
    Verify,
    Repair,
    Reset,
    Seek(Seek),
    /// The dialog's own choice: a counter in a menu, the traffic counters in a reset, how long a mute lasts.
    Toggle,
    Confirm,
    Erase,
    EraseAll,
}

/// Where a key works.
#[derive(Clone, Copy)]
enum Places {
    Everywhere,
    OutsidePrompts,
    /// Outside dialogs and prompts.
    Screens,
    Panes,
    /// Where a row or a cell is selected.
    Lists,
    /// Those, and pages about one thing.
    Selections,
    Only(&'static [Place]),
}

impl Places {
    fn contain(self, place: Place) -> bool {
        match self {
            Everywhere => true,
            OutsidePrompts => !matches!(place, Prompt | MutePrompt),
            Screens => Selections.contain(place) || matches!(place, Report | Text),
            Panes => matches!(place, Overview | Errors | Table | Events | Map | Grid | Report),
            Lists => matches!(place, Overview | Errors | Table | Events | Map | Grid | Switch | Host | Path | Cause),
            Selections => Lists.contain(place) || matches!(place, Port | Note),
            Only(places) => places.contains(&place),
        }
    }
}

/// What a key needs to be of use. Without it the key has no hint, and says why when it is pressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Need {
    Nothing,
    Fabric,
    /// The live fabric, or a recording that is followed as it is made.
    Present,
    Live,
    Writable,
    Recording,
}

pub struct Binding {
    /// Names as `name` gives them, with a space between.
    pub keys: &'static str,
    pub(super) action: Action,
    pub(super) need: Need,
    /// The word in the footer; empty for none.
    pub(super) hint: &'static str,
    pub help: &'static str,
    places: Places,
}

pub struct Section {
    pub title: &'static str,
    pub bindings: &'static [Binding],
}

const fn bind(keys: &'static str, places: Places, action: Action, help: &'static str) -> Binding {
    Binding { keys, action, need: Need::Nothing, hint: "", help, places }
}

impl Binding {
    pub(super) fn works_in(&self, place: Place) -> bool {
        self.places.contain(place)
    }

    /// Whether it acts on what a page shows, unlike the keys for moving and for the program.
    pub(super) fn is_particular(&self) -> bool {
        matches!(self.places, Only(_) | Lists | Selections)
            || matches!(self.action, Action::Filter | Action::Back | Action::Scope | Action::Trace)
    }

    fn has(&self, key: &str) -> bool {
        self.keys.split(' ').any(|own| own == key)
    }

    const fn hint(self, hint: &'static str) -> Self {
        Self { hint, ..self }
    }

    const fn needs(self, need: Need) -> Self {
        Self { need, ..self }
    }
}

use Place::*;
use Places::*;

const SORTED: Places = Only(&[Errors, Table]);
const PICTURES: Places = Only(&[Overview, Map, Grid, Switch]);
const PROMPTS: Places = Only(&[Prompt, MutePrompt]);
const PANE_NUMBERS: &str = "1 2 3 4 5 6 7 8 9".split_at(2 * PANES.len() - 1).0;
const SHORT_JUMP: SignedDuration = SignedDuration::from_mins(5);
const LONG_JUMP: SignedDuration = SignedDuration::from_hours(1);

/// Hints appear in this order, for as long as the footer has room.
#[rustfmt::skip]
pub const SECTIONS: &[Section] = &[
    Section { title: "Opening and finding", bindings: &[
        bind("Enter", Lists, Action::Open, "Open what is selected").hint("open"),
        bind("Esc", Screens, Action::Back, "Go back; in a pane, clear its filter").hint("back"),
        bind("/", Screens, Action::Filter, "Filter by name, hostlist, GUID or LID, or pick a port").hint("filter"),
        bind("n", Panes, Action::Scope, "Scope every pane to a hostlist or a job; an empty answer ends it").needs(Need::Fabric),
        bind("P", Screens, Action::Trace, "Show the path between two hosts").needs(Need::Live),
        bind("N", Screens, Action::Subnets, "List this host's subnets, and move to the next").hint("subnet").needs(Need::Live),
        bind("o", Only(&[Port]), Action::OtherEnd, "Cross to the other end of the link").hint("other end"),
        bind("u", Only(&[Overview, Errors, Table, Events, Grid, Port]), Action::OpenNode, "Open the port's switch or host"),
    ] },
    Section { title: "Views and tables", bindings: &[
        bind("v", Only(&[Table, Events, Map, Grid]), Action::NextView, "Show the pane's next view").hint("view"),
        bind("v", Only(&[Errors]), Action::NextAmount, "Errors: show totals, increases or rates").hint("view"),
        bind("v", Only(&[Switch]), Action::Shade, "Switch: shade the faceplate by traffic or by health").hint("traffic"),
        bind("a", Only(&[Port]), Action::AllCounters, "Port: show every counter, or the summary again").hint("all counters"),
        bind("s", SORTED, Action::SortMenu, "Choose what to sort by").hint("sort"),
        bind("<", SORTED, Action::NextSort(-1), "Sort by the column to the left"),
        bind(">", SORTED, Action::NextSort(1), "Sort by the column to the right"),
        bind("r I", SORTED, Action::Reverse, "Reverse the order"),
        bind("b", Selections, Action::Bits, "Show data rates in bytes or in bits"),
        bind("a", Only(&[Errors]), Action::AllPorts, "Errors: list the clean ports too"),
        bind("S", Only(&[Overview, Errors]), Action::Suppress, "Choose counters to suppress"),
        bind("z", Selections, Action::Zero, "Zero the view: increases count from now; nothing is reset"),
        bind("Z", Selections, Action::Unzero, "Count increases from the start again"),
    ] },
    Section { title: "Acting on what is selected", bindings: &[
        bind("t", Selections, Action::Ticket, "Copy and show the text for a ticket").hint("ticket"),
        bind("X", Selections, Action::Reset, "Reset the port's counters, after asking").hint("reset").needs(Need::Writable),
        bind("V", Only(&[Port]), Action::Verify, "Verify the link, or stop and give the verdict so far").hint("verify").needs(Need::Live),
        bind("m", Only(&[Overview, Port, Switch, Host, Path, Note]), Action::Mute, "Mute the finding, or unmute it").hint("mute").needs(Need::Present),
        bind("M", Screens, Action::Maintenance, "Open a maintenance window for the scope, or end it").needs(Need::Present),
        bind("R", Selections, Action::Repair, "Mark the link as repaired, after asking").needs(Need::Present),
        bind("c", Selections, Action::Copy, "Copy its name and GUID, or its text").hint("copy"),
    ] },
    Section { title: "Moving", bindings: &[
        bind(PANE_NUMBERS, OutsidePrompts, Action::ShowPane, "Show the pane with that number"),
        bind("Tab", Screens, Action::NextPane(1), "Next pane"),
        bind("Shift-Tab", Screens, Action::NextPane(-1), "Previous pane"),
        bind("k Up", OutsidePrompts, Action::Move(Motion::Up), "Up"),
        bind("j Down", OutsidePrompts, Action::Move(Motion::Down), "Down"),
        bind("h Left", PICTURES, Action::Move(Motion::Left), "Left in a picture; in the Overview, the previous list"),
        bind("l Right", PICTURES, Action::Move(Motion::Right), "Right in a picture; in the Overview, the next list"),
        bind("PgUp Ctrl-B", OutsidePrompts, Action::Move(Motion::PageUp), "A page up"),
        bind("PgDn Ctrl-F", OutsidePrompts, Action::Move(Motion::PageDown), "A page down"),
        bind("g Home", OutsidePrompts, Action::Move(Motion::First), "To the first row, and stay on whichever is first"),
        bind("G End", OutsidePrompts, Action::Move(Motion::Last), "To the last row; in Events, follow the newest"),
    ] },
    Section { title: "In a recording", bindings: &[
        bind("[", Screens, Action::Seek(Seek::Sweeps(-1)), "One sweep back").hint("earlier").needs(Need::Recording),
        bind("]", Screens, Action::Seek(Seek::Sweeps(1)), "One sweep on").hint("later").needs(Need::Recording),
        bind("{", Screens, Action::Seek(Seek::By(SignedDuration::from_secs(-SHORT_JUMP.as_secs()))), "Five minutes back").needs(Need::Recording),
        bind("}", Screens, Action::Seek(Seek::By(SHORT_JUMP)), "Five minutes on").needs(Need::Recording),
        bind("(", Screens, Action::Seek(Seek::By(SignedDuration::from_secs(-LONG_JUMP.as_secs()))), "An hour back").needs(Need::Recording),
        bind(")", Screens, Action::Seek(Seek::By(LONG_JUMP)), "An hour on").needs(Need::Recording),
        bind("F", Screens, Action::Seek(Seek::PreviousFinding), "Back to the previous finding").hint("finding").needs(Need::Recording),
        bind("f", Screens, Action::Seek(Seek::NextFinding), "On to the next finding").needs(Need::Recording),
        bind("L", Screens, Action::Seek(Seek::Live), "Go to the end, and follow it").hint("live").needs(Need::Recording),
    ] },
    Section { title: "The program", bindings: &[
        bind("Space p", Screens, Action::Pause, "Pause the view, or resume; polling goes on").hint("pause"),
        bind("w", Screens, Action::Save, "Write a snapshot document, and say where").needs(Need::Fabric),
        bind("D", Screens, Action::Rediscover, "Discover the whole fabric again").needs(Need::Live),
        bind("Ctrl-L", Everywhere, Action::Repaint, "Repaint"),
        bind("Ctrl-Z", Everywhere, Action::Suspend, "Suspend"),
        bind("? F1", Screens, Action::Help, "Help").hint("help"),
        bind("q", OutsidePrompts, Action::Quit, "Quit").hint("quit"),
        bind("Ctrl-C", Everywhere, Action::Quit, "Quit, from a prompt too"),
    ] },
    Section { title: "In a dialog or a prompt", bindings: &[
        bind("y", Only(&[Reset]), Action::Confirm, "Reset: confirm; no other key does").hint("reset"),
        bind("a", Only(&[Reset]), Action::Toggle, "Reset: the traffic counters too").hint("traffic too"),
        bind("o", Only(&[Reset]), Action::OtherEnd, "Reset: the other end of the link too").hint("other end too"),
        bind("Esc n", Only(&[Reset]), Action::Back, "Reset: cancel").hint("cancel"),
        bind("Space", Only(&[SuppressMenu]), Action::Toggle, "Suppress the counter, or show it again").hint("toggle"),
        bind("Enter", Only(&[SortMenu, SubnetMenu, SuppressMenu, Prompt, MutePrompt]), Action::Confirm, "Apply").hint("apply"),
        bind("N", Only(&[SubnetMenu]), Action::Subnets, "Subnets: the next in the list").hint("next"),
        bind("Tab", Only(&[MutePrompt]), Action::Toggle, "Mute for a day or for good").hint("a day or for good"),
        bind("Esc", Only(&[SortMenu, SubnetMenu, SuppressMenu, Prompt, MutePrompt]), Action::Back, "Close").hint("close"),
        bind("Backspace Ctrl-H", PROMPTS, Action::Erase, "Erase a character"),
        bind("Ctrl-U", PROMPTS, Action::EraseAll, "Erase the line"),
    ] },
];

pub fn bindings() -> impl Iterator<Item = &'static Binding> {
    SECTIONS.iter().flat_map(|section| section.bindings)
}

const NAMED: [(&str, KeyCode); 16] = [
    ("Space", KeyCode::Char(' ')),
    ("Enter", KeyCode::Enter),
    ("Esc", KeyCode::Esc),
    ("Tab", KeyCode::Tab),
    ("Shift-Tab", KeyCode::BackTab),
    ("Backspace", KeyCode::Backspace),
    ("Up", KeyCode::Up),
    ("Down", KeyCode::Down),
    ("Left", KeyCode::Left),
    ("Right", KeyCode::Right),
    ("PgUp", KeyCode::PageUp),
    ("PgDn", KeyCode::PageDown),
    ("Home", KeyCode::Home),
    ("End", KeyCode::End),
    ("Delete", KeyCode::Delete),
    ("F1", KeyCode::F(1)),
];

/// A key as the table writes it: `j`, `Enter`, `Ctrl-B`.
pub(super) fn name(key: KeyEvent) -> Option<String> {
    let named = NAMED.iter().find(|(_, code)| *code == key.code).map(|(name, _)| name.to_string());
    match key.code {
        // A terminal in raw mode gives a line feed as Ctrl-J.
        KeyCode::Char('j') if key.modifiers == KeyModifiers::CONTROL => Some("Enter".to_owned()),
        KeyCode::Char(c) if key.modifiers.contains(KeyModifiers::CONTROL) => {
            Some(format!("Ctrl-{}", c.to_ascii_uppercase()))
        }
        _ => named.or(key.code.as_char().map(String::from)),
    }
}

/// The key that the table writes so.
pub fn parse(name: &str) -> Option<KeyEvent> {
    if let Some(letter) = name.strip_prefix("Ctrl-") {
        return Some(KeyEvent::new(KeyCode::Char(letter.to_lowercase().parse().ok()?), KeyModifiers::CONTROL));
    }
    let named = NAMED.iter().find(|(known, _)| *known == name).map(|&(_, code)| code);
    named.or(name.parse().ok().map(KeyCode::Char)).map(KeyEvent::from)
}

pub(super) fn lookup(place: Place, key: KeyEvent) -> Option<&'static Binding> {
    let name = name(key)?;
    bindings().find(|binding| binding.works_in(place) && binding.has(&name))
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;

    #[test]
    fn every_key_can_be_typed_and_has_one_meaning_in_each_place() {
        for (at, binding) in bindings().enumerate() {
            for key in binding.keys.split(' ') {
                assert_eq!(parse(key).and_then(name).as_deref(), Some(key));
                let is_shared = |other: &Binding, place| other.works_in(place) && binding.works_in(place);
                let clashes =
                    |other: &&Binding| other.has(key) && Place::VARIANTS.iter().any(|&place| is_shared(other, place));
                assert_eq!(bindings().skip(at + 1).find(clashes).map(|other| other.help), None, "{key}");
            }
        }
    }
}
