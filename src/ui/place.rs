//! The kinds of page and dialog, which decide what keys do.

/// What has the keyboard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::VariantArray)]
pub(super) enum Place {
    Overview,
    Errors,
    /// Any other pane that is a table.
    Table,
    Events,
    Map,
    Grid,
    /// A pane that is a text, and scrolls.
    Report,
    Port,
    Switch,
    Host,
    Path,
    /// The events of one cause.
    Cause,
    /// A finding or an event that has no place in the fabric.
    Note,
    /// A ticket or the help.
    Text,
    Reset,
    SortMenu,
    SubnetMenu,
    SuppressMenu,
    Prompt,
    MutePrompt,
}

impl Place {
    /// A title and a sentence for the help, where this is not a pane, which has its own.
    pub fn about(self) -> Option<(&'static str, &'static str)> {
        use Place::*;
        match self {
            Port => Some(("A port", "The verdict on its link, graphs, and the counters of both ends that are not 0.")),
            Switch => Some((
                "A switch",
                "Its cages in the order of their labels, a cell for each port, and its ports as a table.",
            )),
            Host => Some(("A host", "Its adapters, each with the switch port that it is cabled to.")),
            Path => Some((
                "A path",
                "The static routes between two hosts, link by link. The rail in the worst trouble is first.",
            )),
            Cause => Some(("One cause", "The events that one row of the feed stands for, oldest first.")),
            Note | Text => Some(("This page", "Esc goes back.")),
            _ => None,
        }
    }
}
