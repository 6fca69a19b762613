//! Fitting text into columns.

use ratatui::text::{Line, Span};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::ui::theme::{Theme, Tone};

pub fn width(text: &str) -> usize {
    text.width()
}

/// How many bytes of these characters fit in `room` columns.
fn fitting(characters: impl Iterator<Item = char>, room: usize) -> usize {
    let mut columns = 0;
    let mut bytes = 0;
    for character in characters {
        columns += character.width().unwrap_or(0);
        if columns > room {
            break;
        }
        bytes += character.len_utf8();
    }
    bytes
}

/// `tail_share` says how many of the columns that are kept come from the end.
fn shorten(theme: Theme, text: &str, room: usize, tail_share: impl Fn(usize) -> usize) -> String {
    if width(text) <= room {
        return text.to_owned();
    }
    let ellipsis = theme.glyphs().ellipsis;
    let Some(kept) = room.checked_sub(width(ellipsis)) else { return String::new() };
    let head = &text[..fitting(text.chars(), kept - tail_share(kept))];
    let tail = &text[text.len() - fitting(text.chars().rev(), tail_share(kept))..];
    [head, ellipsis, tail].concat()
}

/// Cuts the end off, but not within a number or a numbered name, whose first part would mislead.
pub fn fit(theme: Theme, text: &str, room: usize) -> String {
    let text = theme.spell(text);
    if width(&text) <= room {
        return text.into_owned();
    }
    let ellipsis = theme.glyphs().ellipsis;
    let cut = shorten(theme, &text, room, |_| 0);
    let kept = cut.strip_suffix(ellipsis).unwrap_or_default();
    let ends_within_word = !text[kept.len()..].starts_with(' ');
    match kept.rsplit_once(' ') {
        Some((whole, part)) if ends_within_word && part.contains(|c: char| c.is_ascii_digit()) => {
            format!("{whole} {ellipsis}")
        }
        _ => cut,
    }
}

/// As [`paragraph`], cut off after some rows.
pub fn excerpt(theme: Theme, lead: Span<'static>, text: &str, room: usize, rows: usize) -> Vec<Line<'static>> {
    let inside = room.saturating_sub(lead.width());
    let text = theme.spell(text);
    let lines = wrap(&text, inside);
    let (whole, rest) = lines.split_at(rows.saturating_sub(1).min(lines.len()));
    let shown = [whole.join(" "), fit(theme, &rest.join(" "), inside)].join(" ");
    paragraph(theme, Tone::Plain, lead, shown.trim(), room).into_iter().take(rows).collect()
}

/// Cuts the middle out, since names differ at their end. Of `HOST ADAPTER`, each keeps its end, and the host more.
pub fn fit_name(theme: Theme, text: &str, room: usize) -> String {
    let middle = |text, room| shorten(theme, text, room, |kept| kept * 3 / 5);
    match text.split_once(' ') {
        Some((host, rest)) if width(text) > room && room >= 12 => {
            let host = middle(host, room - 1 - width(rest).min(room / 3));
            format!("{host} {}", shorten(theme, rest, room - 1 - width(&host), |kept| kept))
        }
        _ => middle(text, room),
    }
}

pub fn pad_right(text: &str, room: usize) -> String {
    text.to_owned() + &" ".repeat(room.saturating_sub(width(text)))
}

pub fn pad_left(text: &str, room: usize) -> String {
    " ".repeat(room.saturating_sub(width(text))) + text
}

/// Breaks at spaces. It breaks a word, or a `command` that one may want to copy, only if that is longer than a line.
pub fn wrap(mut text: &str, room: usize) -> Vec<&str> {
    let mut lines = Vec::new();
    loop {
        let end = fitting(text.chars(), room).max(text.chars().next().map_or(0, char::len_utf8));
        if end == text.len() {
            lines.push(text);
            return lines;
        }
        let space = if text[end..].starts_with(' ') { Some(end) } else { text[..end].rfind(' ') };
        let mut cut = space.filter(|&at| at > 0).unwrap_or(end);
        if text[..cut].matches('`').count() % 2 == 1
            && let Some(command) = text[..cut].rfind(" `").filter(|&at| at > 0)
        {
            cut = command;
        }
        let (line, rest) = text.split_at(cut);
        lines.push(line);
        text = rest.trim_start();
        if text.is_empty() {
            return lines;
        }
    }
}

/// `text` wrapped to `room` behind `lead`, under which the later lines hang.
pub fn paragraph(
    theme: Theme,
    tone: Tone,
    lead: impl Into<Span<'static>>,
    text: &str,
    room: usize,
) -> Vec<Line<'static>> {
    let lead = lead.into();
    let indent = Span::raw(" ".repeat(lead.width()));
    let text = theme.spell(text);
    let lines = wrap(&text, room.saturating_sub(lead.width()));
    let leads = std::iter::once(lead).chain(std::iter::repeat(indent));
    leads.zip(lines).map(|(lead, line)| Line::from(vec![lead, theme.span(tone, line.to_owned())])).collect()
}

/// A title, ruled off to the full width.
pub fn heading(theme: Theme, title: &str, room: usize) -> Line<'static> {
    ruled(theme, vec![theme.span(Tone::Strong, fit(theme, title, room.saturating_sub(2)))], "", room)
}

/// As [`heading`], with a note at the right end if there is room for it.
pub fn ruled(theme: Theme, title: Vec<Span<'static>>, note: &str, room: usize) -> Line<'static> {
    let mut line = Line::from_iter([Span::raw(" ")].into_iter().chain(title));
    let left = room.saturating_sub(line.width() + 2);
    let note = if note.is_empty() || width(note) + 2 > left { String::new() } else { format!(" {note}") };
    line.push_span(theme.span(Tone::Faint, format!(" {}{note}", theme.glyphs().rule.repeat(left - width(&note)))));
    line
}

/// Two columns of lines, the second starting at `split`.
pub fn beside(left: Vec<Line<'static>>, right: Vec<Line<'static>>, split: usize) -> Vec<Line<'static>> {
    let rows = left.len().max(right.len());
    let mut left = left.into_iter();
    let mut right = right.into_iter();
    let row = |_| {
        let mut line = left.next().unwrap_or_default();
        line.push_span(" ".repeat(split.saturating_sub(line.width())));
        line.spans.extend(right.next().unwrap_or_default().spans);
        line
    };
    (0..rows).map(row).collect()
}

/// The parts that are not empty, with a blank line between.
pub fn spaced(parts: impl IntoIterator<Item = Vec<Line<'static>>>) -> Vec<Line<'static>> {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(&Line::default())
}

#[cfg(test)]
mod tests {
    use super::*;

    const THEME: Theme = Theme { colours: crate::ui::theme::Colours::None, unicode: true };

    #[test]
    fn a_name_keeps_its_end() {
        assert_eq!(fit_name(THEME, "compute-rack-12-node-0469/1", 11), "comp…0469/1");
        assert_eq!(fit_name(THEME, "luna-0469 mlx5_9/1", 16), "luna-0469 …5_9/1");
        assert_eq!(fit_name(THEME, "leaf/1", 6), "leaf/1");
        assert_eq!(fit(THEME, "計算機計算機", 6), "計算…");
        assert_eq!(fit(THEME, "about 1e-10 or so", 9), "about …");
    }

    #[test]
    fn wrapping_loses_no_word() {
        assert_eq!(wrap("reseat the cable 0123456789ab", 10), ["reseat the", "cable", "0123456789", "ab"]);
        assert_eq!(wrap("ab", 0), ["a", "b"]);
        assert_eq!(wrap("", 5), [""]);
        assert_eq!(wrap("run `a b c` or `d e f g h i`", 9), ["run", "`a b c`", "or", "`d e f g", "h i`"]);
    }
}
