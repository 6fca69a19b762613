//! Every colour and every symbol beyond ASCII. No other file names one.

use std::borrow::Cow;

use ratatui::{
    style::{Color, Modifier, Style},
    symbols::border,
    text::Span,
};

use crate::fabric::{Severity, location::LINK_MARK};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Theme {
    pub colours: Colours,
    pub unicode: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colours {
    None,
    Sixteen,
    /// The 256 of xterm.
    Many,
}

/// What a piece of text is, from which the theme picks its look.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Faint,
    Strong,
    /// A key, or the choice that is in force.
    Heading,
    Accent,
    Good,
    Warning,
    Critical,
    /// Traffic, which is no fault however high it is, and so is never red or amber.
    Load(Shade),
    Selected,
    /// A state that must not be missed, such as a view of the past.
    Banner,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shade {
    Light,
    Medium,
    Heavy,
    Full,
}

impl Tone {
    /// For a share of a link's capacity, from 0 to 1.
    pub fn load(share: f64) -> Self {
        Self::Load(match share {
            0.85.. => Shade::Full,
            0.5.. => Shade::Heavy,
            0.15.. => Shade::Medium,
            _ => Shade::Light,
        })
    }
}

impl From<Severity> for Tone {
    fn from(severity: Severity) -> Self {
        match severity {
            Severity::Info => Self::Accent,
            Severity::Warning => Self::Warning,
            Severity::Critical => Self::Critical,
        }
    }
}

pub struct Glyphs {
    pub ellipsis: &'static str,
    /// Between the parts of a caption.
    pub separator: &'static str,
    pub ascending: &'static str,
    pub descending: &'static str,
    pub at_least: &'static str,
    /// Nothing to report.
    pub dot: &'static str,
    pub good: &'static str,
    /// For cells that stand close together, where what is wrong must outweigh what is not.
    pub good_small: &'static str,
    pub warning: &'static str,
    pub missing: &'static str,
    /// Shorter than its row, so that the bars of a table stay apart.
    pub bar: &'static str,
    pub rule: &'static str,
    /// From least to most.
    pub levels: [&'static str; 8],
    pub border: border::Set<'static>,
}

const UNICODE: Glyphs = Glyphs {
    ellipsis: "…",
    separator: " · ",
    ascending: "▴",
    descending: "▾",
    at_least: "≥",
    dot: "·",
    good: "●",
    good_small: "•",
    warning: "▲",
    missing: "○",
    bar: "■",
    rule: "─",
    levels: ["▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"],
    border: border::ROUNDED,
};

const ASCII: Glyphs = Glyphs {
    ellipsis: "..",
    separator: " | ",
    ascending: " ^",
    descending: " v",
    at_least: ">",
    dot: ".",
    good: "o",
    good_small: "o",
    warning: "!",
    missing: "M",
    bar: "#",
    rule: "-",
    levels: ["_", ",", ":", "=", "+", "*", "%", "#"],
    border: border::Set {
        top_left: "+",
        top_right: "+",
        bottom_left: "+",
        bottom_right: "+",
        vertical_left: "|",
        vertical_right: "|",
        horizontal_top: "-",
        horizontal_bottom: "-",
    },
};

impl Theme {
    pub fn from_environment() -> Self {
        Self::from_variables(|name| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()))
    }

    fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Self {
        let set = |name| variable(name).filter(|value| !value.is_empty());
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(set).unwrap_or_default();
        // Terminal emulators have 256 colours whatever TERM says. Consoles and serial lines do not.
        let is_console = set("TERM").is_some_and(|term| term == "linux" || term == "ansi" || term.starts_with("vt"));
        let colours = match set("NO_COLOR") {
            Some(_) => Colours::None,
            None if is_console => Colours::Sixteen,
            None => Colours::Many,
        };
        Self { colours, unicode: locale.to_lowercase().replace('-', "").contains("utf8") }
    }

    pub(super) fn glyphs(self) -> &'static Glyphs {
        if self.unicode { &UNICODE } else { &ASCII }
    }

    /// The text with its links and degrees written in characters that the terminal has.
    pub(super) fn spell(self, text: &str) -> Cow<'_, str> {
        if self.unicode || text.is_ascii() {
            text.into()
        } else {
            text.replace(LINK_MARK, "<->").replace('°', "").into()
        }
    }

    /// Each can be read on a dark and on a light background, which white and plain yellow cannot.
    fn colour(self, tone: Tone) -> Option<Color> {
        let (of_sixteen, of_many) = match tone {
            Tone::Plain | Tone::Faint | Tone::Strong | Tone::Selected => return None,
            Tone::Heading | Tone::Accent => (Color::Cyan, 31),
            Tone::Good => (Color::Green, 35),
            Tone::Warning => (Color::Yellow, 172),
            Tone::Critical => (Color::Red, 203),
            Tone::Banner => (Color::Magenta, 134),
            Tone::Load(Shade::Light) => (Color::Cyan, 66),
            Tone::Load(Shade::Medium) => (Color::Cyan, 37),
            Tone::Load(Shade::Heavy) => (Color::Blue, 33),
            Tone::Load(Shade::Full) => (Color::Magenta, 135),
        };
        match self.colours {
            Colours::None => None,
            Colours::Sixteen => Some(of_sixteen),
            Colours::Many => Some(Color::Indexed(of_many)),
        }
    }

    pub(super) fn style(self, tone: Tone) -> Style {
        let modifier = match tone {
            Tone::Plain | Tone::Accent | Tone::Good | Tone::Warning | Tone::Load(_) => Modifier::empty(),
            Tone::Faint => Modifier::DIM,
            Tone::Strong | Tone::Heading | Tone::Critical => Modifier::BOLD,
            Tone::Selected => Modifier::REVERSED,
            Tone::Banner => Modifier::REVERSED | Modifier::BOLD,
        };
        Style { fg: self.colour(tone), ..Style::new().add_modifier(modifier) }
    }

    /// Reverse video in the tone's colour.
    pub(super) fn highlight(self, tone: Tone) -> Style {
        self.style(tone).remove_modifier(Modifier::DIM).add_modifier(Modifier::REVERSED)
    }

    pub(super) fn span(self, tone: Tone, text: impl Into<Cow<'static, str>>) -> Span<'static> {
        Span::styled(text, self.style(tone))
    }

    pub(super) fn badge(self, tone: Tone, text: &str) -> Span<'static> {
        Span::styled(format!(" {text} "), self.highlight(tone).add_modifier(Modifier::BOLD))
    }

    /// Four letters, so that severity never rests on colour.
    pub(super) fn severity(self, severity: Severity) -> Span<'static> {
        match severity {
            Severity::Info => self.span(Tone::Faint, "info"),
            Severity::Warning => self.span(Tone::Warning, "WARN"),
            Severity::Critical => self.span(Tone::Critical, "CRIT"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn theme(variables: &[(&str, &str)]) -> Theme {
        Theme::from_variables(|name| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.to_owned()))
    }

    #[test]
    fn the_first_locale_variable_that_is_not_empty_decides() {
        assert!(theme(&[("LC_ALL", ""), ("LANG", "en_GB.UTF-8")]).unicode);
        assert!(theme(&[("LC_CTYPE", "C.utf8"), ("LANG", "C")]).unicode);
        assert!(!theme(&[("LC_ALL", "C"), ("LANG", "en_GB.UTF-8")]).unicode);
        assert!(!theme(&[]).unicode);
    }

    #[test]
    fn colours_follow_no_color_and_the_kind_of_terminal() {
        assert_eq!(theme(&[("NO_COLOR", ""), ("TERM", "screen")]).colours, Colours::Many);
        assert_eq!(theme(&[("TERM", "linux")]).colours, Colours::Sixteen);
        assert_eq!(theme(&[("NO_COLOR", "0")]).colours, Colours::None);
    }
}
