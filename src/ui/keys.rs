//! The one table of keys. Dispatch, the footer, the help and docs/keys.md all come from it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use jiff::SignedDuration;

use super::{Pane, widgets::Motion};
use crate::fabric::Seek;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Quit,
    Suspend,
    Repaint,
    Help,
    Show(Pane),
    NextPane(isize),
    Move(Motion),
    Open,
    Back,
    Filter,
    Scope,
    Pause,
    Copy,
    Ticket,
    Save,
    Rediscover,
    SortMenu,
    NextSort(isize),
    Reverse,
    NextView,
    Bits,
    AllPorts,
    Suppress,
    Zero,
    Unzero,
    Mute,
    OtherEnd,
    OpenNode,
    Verify,
    Reset,
    Seek(Seek),
    /// The dialog's own choice: a counter in a menu, the traffic counters in a reset, how long a mute lasts.
    Toggle,
    Confirm,
    Erase,
    EraseAll,
}

/// What has the keyboard: panes, then what opens over them, then dialogs, then prompts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Overview,
    Errors,
    Traffic,
    Events,
    Nodes,
    Grid,
    Transport,
    Port,
    Node,
    /// A finding or an event that has no place in the fabric.
    Note,
    Page,
    Reset,
    SortMenu,
    SuppressMenu,
    Prompt,
    MutePrompt,
}

/// A bit for each [`Place`].
#[derive(Clone, Copy)]
struct Places(u32);

const fn only(places: &[Place]) -> Places {
    match places {
        [] => Places(0),
        [first, rest @ ..] => Places(1 << *first as u32 | only(rest).0),
    }
}

const fn before(place: Place) -> Places {
    Places((1 << place as u32) - 1)
}

/// What a key needs to be of use. Without it the key has no hint, and says why when it is pressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Need {
    Nothing,
    Fabric,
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
        self.places.0 & only(&[place]).0 != 0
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

const EVERYWHERE: Places = Places(u32::MAX);
const BUT_PROMPTS: Places = before(Prompt);
const SCREENS: Places = before(Reset);
const PANES: Places = before(Port);
const LISTS: Places = only(&[Overview, Errors, Traffic, Events, Nodes, Grid, Node]);
const SELECTIONS: Places = Places(LISTS.0 | only(&[Port, Note]).0);
const SORTED: Places = only(&[Errors, Traffic, Nodes]);
const PROMPTS: Places = only(&[Prompt, MutePrompt]);
const SHORT_JUMP: SignedDuration = SignedDuration::from_mins(5);
const LONG_JUMP: SignedDuration = SignedDuration::from_hours(1);

/// Hints appear in this order, for as long as the footer has room.
#[rustfmt::skip]
pub const SECTIONS: &[Section] = &[
    Section { title: "Opening and finding", bindings: &[
        bind("Enter", LISTS, Action::Open, "Open the selected row").hint("open"),
        bind("Esc", SCREENS, Action::Back, "Go back; in a pane, clear its filter").hint("back"),
        bind("/", SCREENS, Action::Filter, "Filter by name, GUID or LID; NAME/PORT picks a port").hint("filter"),
        bind("n", PANES, Action::Scope, "Scope every pane to a hostlist; an empty one ends it").needs(Need::Fabric),
        bind("o", only(&[Port]), Action::OtherEnd, "Cross to the other end of the link").hint("other end"),
        bind("u", only(&[Port]), Action::OpenNode, "Open the node that the port belongs to"),
    ] },
    Section { title: "Tables", bindings: &[
        bind("v", only(&[Errors]), Action::NextView, "Errors: show totals, increases or rates").hint("view"),
        bind("v", only(&[Traffic]), Action::NextView, "Traffic: show data or packets").hint("view"),
        bind("v", only(&[Events]), Action::NextView, "Events: show all, from warnings up, or critical ones").hint("severity"),
        bind("v", only(&[Nodes]), Action::NextView, "Fabric: show the host-by-adapter grid").hint("host grid"),
        bind("v", only(&[Grid]), Action::NextView, "Grid: shade by health, by traffic, or list the nodes").hint("view"),
        bind("s", SORTED, Action::SortMenu, "Choose what to sort by").hint("sort"),
        bind("<", SORTED, Action::NextSort(-1), "Sort by the column to the left"),
        bind(">", SORTED, Action::NextSort(1), "Sort by the column to the right"),
        bind("r I", SORTED, Action::Reverse, "Reverse the order"),
        bind("b", SELECTIONS, Action::Bits, "Show data rates in bytes or in bits"),
        bind("a", only(&[Errors]), Action::AllPorts, "Errors: list the clean ports too"),
        bind("S", only(&[Overview, Errors]), Action::Suppress, "Choose counters to suppress"),
        bind("z", SELECTIONS, Action::Zero, "Zero the view: increases count from now; nothing is reset"),
        bind("Z", SELECTIONS, Action::Unzero, "Count increases from the start again"),
    ] },
    Section { title: "Acting on what is selected", bindings: &[
        bind("t", SELECTIONS, Action::Ticket, "Copy and show the text for a ticket").hint("ticket"),
        bind("X", SELECTIONS, Action::Reset, "Reset the port's counters, after asking").hint("reset").needs(Need::Writable),
        bind("V", only(&[Port]), Action::Verify, "Verify the link, or stop and give the verdict so far").hint("verify").needs(Need::Live),
        bind("m", only(&[Overview, Port, Node, Note]), Action::Mute, "Mute the finding, or unmute it").hint("mute").needs(Need::Live),
        bind("c", SELECTIONS, Action::Copy, "Copy its name and GUID, or its text").hint("copy"),
    ] },
    Section { title: "Moving", bindings: &[
        bind("1", BUT_PROMPTS, Action::Show(Pane::Overview), "Overview"),
        bind("2", BUT_PROMPTS, Action::Show(Pane::Errors), "Errors"),
        bind("3", BUT_PROMPTS, Action::Show(Pane::Traffic), "Traffic"),
        bind("4", BUT_PROMPTS, Action::Show(Pane::Events), "Events"),
        bind("5", BUT_PROMPTS, Action::Show(Pane::Fabric), "Fabric"),
        bind("6", BUT_PROMPTS, Action::Show(Pane::Transport), "Transport"),
        bind("Tab", SCREENS, Action::NextPane(1), "Next pane"),
        bind("Shift-Tab", SCREENS, Action::NextPane(-1), "Previous pane"),
        bind("k Up", BUT_PROMPTS, Action::Move(Motion::Up), "Up"),
        bind("j Down", BUT_PROMPTS, Action::Move(Motion::Down), "Down"),
        bind("h Left", only(&[Overview, Grid]), Action::Move(Motion::Left), "Left in the grid; the Overview's previous part"),
        bind("l Right", only(&[Overview, Grid]), Action::Move(Motion::Right), "Right in the grid; the Overview's next part"),
        bind("PgUp Ctrl-B", BUT_PROMPTS, Action::Move(Motion::PageUp), "A page up"),
        bind("PgDn Ctrl-F", BUT_PROMPTS, Action::Move(Motion::PageDown), "A page down"),
        bind("g Home", BUT_PROMPTS, Action::Move(Motion::First), "To the first row, and stay on whichever is first"),
        bind("G End", BUT_PROMPTS, Action::Move(Motion::Last), "To the last row; in Events, follow the newest"),
    ] },
    Section { title: "In a recording", bindings: &[
        bind("[", SCREENS, Action::Seek(Seek::Sweeps(-1)), "One sweep back").hint("earlier").needs(Need::Recording),
        bind("]", SCREENS, Action::Seek(Seek::Sweeps(1)), "One sweep on").hint("later").needs(Need::Recording),
        bind("{", SCREENS, Action::Seek(Seek::By(SignedDuration::from_secs(-SHORT_JUMP.as_secs()))), "Five minutes back").needs(Need::Recording),
        bind("}", SCREENS, Action::Seek(Seek::By(SHORT_JUMP)), "Five minutes on").needs(Need::Recording),
        bind("(", SCREENS, Action::Seek(Seek::By(SignedDuration::from_secs(-LONG_JUMP.as_secs()))), "An hour back").needs(Need::Recording),
        bind(")", SCREENS, Action::Seek(Seek::By(LONG_JUMP)), "An hour on").needs(Need::Recording),
        bind("F", SCREENS, Action::Seek(Seek::PreviousFinding), "Back to the previous finding").hint("finding").needs(Need::Recording),
        bind("f", SCREENS, Action::Seek(Seek::NextFinding), "On to the next finding").needs(Need::Recording),
        bind("L", SCREENS, Action::Seek(Seek::Live), "Go to the end, and follow it").hint("live").needs(Need::Recording),
    ] },
    Section { title: "The program", bindings: &[
        bind("Space p", SCREENS, Action::Pause, "Pause the view, or resume; polling goes on").hint("pause"),
        bind("w", SCREENS, Action::Save, "Write a snapshot document, and say where").needs(Need::Fabric),
        bind("D", SCREENS, Action::Rediscover, "Discover the whole fabric again").needs(Need::Live),
        bind("Ctrl-L", EVERYWHERE, Action::Repaint, "Repaint"),
        bind("Ctrl-Z", EVERYWHERE, Action::Suspend, "Suspend"),
        bind("? F1", SCREENS, Action::Help, "Help").hint("help"),
        bind("q", BUT_PROMPTS, Action::Quit, "Quit").hint("quit"),
        bind("Ctrl-C", EVERYWHERE, Action::Quit, "Quit, from a prompt too"),
    ] },
    Section { title: "In a dialog or a prompt", bindings: &[
        bind("y", only(&[Reset]), Action::Confirm, "Reset: confirm; no other key does").hint("reset"),
        bind("a", only(&[Reset]), Action::Toggle, "Reset: the traffic counters too").hint("traffic too"),
        bind("o", only(&[Reset]), Action::OtherEnd, "Reset: the other end of the link too").hint("other end too"),
        bind("Esc Enter n", only(&[Reset]), Action::Back, "Reset: cancel").hint("cancel"),
        bind("Space", only(&[SuppressMenu]), Action::Toggle, "Suppress the counter, or show it again").hint("toggle"),
        bind("Enter", only(&[SortMenu, SuppressMenu, Prompt, MutePrompt]), Action::Confirm, "Apply").hint("apply"),
        bind("Tab", only(&[MutePrompt]), Action::Toggle, "Mute for a day or for good").hint("a day or for good"),
        bind("Esc", only(&[SortMenu, SuppressMenu, Prompt, MutePrompt]), Action::Back, "Close").hint("close"),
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
fn name(key: KeyEvent) -> Option<String> {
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
    use super::*;

    #[test]
    fn every_key_can_be_typed_and_has_one_meaning_in_each_place() {
        for (at, binding) in bindings().enumerate() {
            for key in binding.keys.split(' ') {
                assert_eq!(parse(key).and_then(name).as_deref(), Some(key));
                let clashes = |other: &&Binding| other.has(key) && other.places.0 & binding.places.0 != 0;
                assert_eq!(bindings().skip(at + 1).find(clashes).map(|other| other.help), None, "{key}");
            }
        }
    }
}
