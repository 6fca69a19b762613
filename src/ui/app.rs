//! The dashboard with no terminal: it takes snapshots, keys and the time, gives effects, and draws on any buffer.

mod actions;
mod answers;
mod selection;

use std::{sync::Arc, time::Duration};

use ratatui::{Frame, buffer::Buffer, layout::Rect};
use selection::Selections;

use super::{
    Options, Pane,
    chrome::{self, Present},
    detail,
    dialog::Dialog,
    errors, events, grid, help,
    keys::{Action, Binding, Need, Place},
    link, nodes, overview, panel,
    theme::Tone,
    traffic, transport,
    view::{List, Target, View},
    widgets::{Canvas, Cursor, text},
};
use crate::fabric::{EventKind, FeedEntry, Moment, Now, Phase, PortId, Reply, Request, Severity, Snapshot, Viewpoint};

/// How long a message stays if no key is pressed. A failure stays until one is.
const MESSAGE_TIME: Duration = Duration::from_secs(15);
const MESSAGE_ROWS: usize = 4;

/// What a key asks of the world outside.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Request(Request),
    /// Text for the clipboard.
    Copy(String),
    Repaint,
    Suspend,
    Quit,
}

pub struct App {
    view: View,
    /// The newest snapshot, which the view lags while it is paused, and when it arrived.
    latest: (Arc<Snapshot>, Moment),
    paused: bool,
    now: Now,
    selections: Selections,
    /// What has been opened over the pane, the topmost last.
    layers: Vec<Layer>,
    dialog: Option<Dialog>,
    message: Option<Message>,
    /// How many events of the live feed have been looked through for a message.
    events_seen: u64,
    /// The port that the source was last told is open.
    focus: Option<PortId>,
    effects: Vec<Effect>,
}

struct Layer {
    content: Content,
    cursor: Cursor,
}

enum Content {
    Detail(Box<Target>),
    Ticket(Vec<String>),
    Help,
}

struct Message {
    tone: Tone,
    text: String,
    since: Moment,
    is_reply: bool,
}

/// The slow half of [`App::show`], which any thread can run while the app goes on taking keys.
pub struct Preparation {
    view: Option<View>,
    snapshot: Arc<Snapshot>,
}

/// A snapshot with its rows built, for [`App::accept`].
pub struct Prepared(Preparation);

impl Preparation {
    pub fn run(mut self) -> Prepared {
        if let Some(view) = &mut self.view {
            view.show(self.snapshot.clone());
        }
        Prepared(self)
    }
}

impl App {
    pub fn new(options: Options) -> Self {
        Self {
            view: View::new(options),
            latest: Default::default(),
            paused: false,
            now: Now::default(),
            selections: Selections::default(),
            layers: Vec::new(),
            dialog: None,
            message: None,
            events_seen: 0,
            focus: None,
            effects: Vec::new(),
        }
    }

    /// The present, on the app's own monotonic clock. It ages the last sweep and messages.
    pub fn set_time(&mut self, now: Now) {
        self.now = now;
        self.message
            .take_if(|message| message.tone != Tone::Critical && now.moment.since(message.since) > MESSAGE_TIME);
    }

    pub fn show(&mut self, snapshot: Arc<Snapshot>) {
        self.accept(self.prepare(snapshot).run());
    }

    pub fn prepare(&self, snapshot: Arc<Snapshot>) -> Preparation {
        Preparation { view: (!self.paused).then(|| self.view.clone()), snapshot }
    }

    pub fn accept(&mut self, Prepared(Preparation { view, snapshot }): Prepared) {
        self.relay_own_trouble(&snapshot);
        self.latest = (snapshot.clone(), self.now.moment);
        match view {
            _ if self.paused => return,
            Some(view) => self.view.replace(view),
            None => self.view.show(snapshot),
        }
        if self.view.snapshot.phase == Phase::HostOnly && self.view.query.pane != Pane::Transport {
            self.view.edit(|query| query.pane = Pane::Transport);
        }
        self.settle();
    }

    /// Replies that come with no key between them are shown together, so that none goes unseen.
    pub fn reply(&mut self, reply: Reply) {
        let mut tone = if reply.succeeded { Tone::Good } else { Tone::Critical };
        let mut text = reply.text.to_string();
        if let Some(earlier) = self.message.take().filter(|earlier| earlier.is_reply) {
            text = if earlier.text.contains(&text) { earlier.text } else { format!("{}. {text}", earlier.text) };
            if earlier.tone == Tone::Critical {
                tone = Tone::Critical;
            }
        }
        self.message = Some(Message { tone, text, since: self.now.moment, is_reply: true });
    }

    /// A recording that has stopped must not pass unseen among the fabric's events.
    fn relay_own_trouble(&mut self, snapshot: &Snapshot) {
        if snapshot.viewpoint != Viewpoint::Live {
            return;
        }
        let seen = std::mem::replace(&mut self.events_seen, snapshot.feed.pushed());
        let newest = snapshot.feed.entries().rfind(|entry| entry.id > seen && entry.event.kind == EventKind::Monitor);
        if let Some(FeedEntry { event, .. }) = newest.map(Arc::as_ref) {
            self.say(if event.severity == Severity::Info { Tone::Plain } else { Tone::Critical }, event.text.as_str());
        }
    }

    fn settle(&mut self) {
        if let Some(gone) =
            self.selections.settle(&self.view).filter(|_| self.layers.is_empty() && self.message.is_none())
        {
            self.say(Tone::Warning, gone);
        }
    }

    fn say(&mut self, tone: Tone, text: impl Into<String>) {
        self.message = Some(Message { tone, text: text.into(), since: self.now.moment, is_reply: false });
    }

    pub(super) fn refuse(&mut self, why: impl Into<String>) {
        self.say(Tone::Warning, why);
    }

    fn detail(&self) -> Option<&Target> {
        match &self.layers.last()?.content {
            Content::Detail(target) => Some(target),
            Content::Ticket(_) | Content::Help => None,
        }
    }

    fn place(&self) -> Place {
        match (&self.dialog, self.detail()) {
            (Some(dialog), _) => dialog.place(),
            (_, Some(target)) if self.view.port_of(target).is_some() => Place::Port,
            (_, Some(target)) if self.view.node_of(target).is_some() => Place::Node,
            (_, Some(_)) => Place::Note,
            _ if !self.layers.is_empty() => Place::Page,
            _ => match self.view.query.pane {
                Pane::Overview => Place::Overview,
                Pane::Errors => Place::Errors,
                Pane::Traffic => Place::Traffic,
                Pane::Events => Place::Events,
                Pane::Fabric if self.view.lists() == [List::Nodes] => Place::Nodes,
                Pane::Fabric => Place::Grid,
                Pane::Transport => Place::Transport,
            },
        }
    }

    /// Why a key with this need cannot work now, if it cannot.
    fn lacking(&self, need: Need) -> Option<&'static str> {
        let (shown, latest) = (&self.view.snapshot, &self.latest.0);
        let live = shown.viewpoint == Viewpoint::Live && latest.viewpoint == Viewpoint::Live;
        match need {
            Need::Nothing => None,
            _ if latest.phase == Phase::HostOnly => Some("There is no fabric here, only this host's adapters."),
            Need::Recording if latest.timeline.is_none() => {
                Some("There is no recording to step through; --record FILE keeps one.")
            }
            Need::Writable if !live => Some("Reset is refused: this is a recording, not the live fabric."),
            Need::Writable if latest.origin.read_only => Some("Reset is refused: fabrictop was started read-only."),
            Need::Live if !live => Some("That needs the live fabric, and this is a recording."),
            _ => None,
        }
    }

    fn is_worth_a_hint(&self, binding: &Binding) -> bool {
        let in_pane = self.layers.is_empty() && self.dialog.is_none();
        match binding.action {
            Action::Back => !in_pane || !self.view.filter.is_empty(),
            Action::Filter => in_pane,
            Action::Reset if matches!(self.place(), Place::Nodes | Place::Note) => false,
            _ => self.lacking(binding.need).is_none(),
        }
    }

    pub fn draw(&mut self, frame: &mut Frame) {
        self.render(frame.area(), frame.buffer_mut());
    }

    pub fn render(&mut self, area: Rect, buffer: &mut Buffer) {
        let theme = self.view.theme;
        let mut canvas = Canvas::new(buffer, area, theme);
        let present =
            Present { wall: self.now.wall, waited: self.now.moment.since(self.latest.1), paused: self.paused };
        chrome::draw(&self.view, &present, &mut canvas);
        let hints = help::hints(&self.view, self.place(), |binding| self.is_worth_a_hint(binding), canvas.width());
        canvas.bottom(1).line(hints);
        self.dialog.iter().for_each(|dialog| dialog.draw_prompt(&self.view, &mut canvas));
        if let Some(message) = &self.message {
            let lines = text::paragraph(theme, message.tone, " ", &message.text, canvas.width());
            canvas.bottom(lines.len().min(MESSAGE_ROWS)).lines(lines);
        }
        let mut body = canvas.underlay();
        match self.layers.last_mut() {
            Some(layer) => layer.draw(&self.view, &mut body),
            None => draw_pane(&self.view, &mut self.selections, &mut body),
        }
        self.dialog.iter_mut().for_each(|dialog| dialog.draw_box(&self.view, &mut canvas));
        if !theme.unicode {
            buffer
                .content
                .iter_mut()
                .filter(|cell| !cell.symbol().is_ascii())
                .for_each(|cell| _ = cell.set_symbol("?"));
        }
    }
}

fn draw_pane(view: &View, selections: &mut Selections, canvas: &mut Canvas) {
    let Some(list) = selections.active(view) else { return transport::draw(view, &mut selections.transport, canvas) };
    if view.query.pane == Pane::Overview {
        return overview::draw(view, selections.overview_cursors(), list, canvas);
    }
    let cursor = selections.cursor(view, list);
    if matches!(list, List::Errors | List::Traffic) {
        link::preview(view, view.port(list, cursor.index), canvas);
    }
    match list {
        List::Errors => errors::draw(view, cursor, canvas),
        List::Traffic => traffic::draw(view, cursor, canvas),
        List::Nodes => nodes::draw(view, cursor, canvas),
        List::Grid => grid::draw(view, cursor, canvas),
        List::Events | List::Findings => events::draw(view, cursor, canvas),
    }
}

impl Layer {
    fn draw(&mut self, view: &View, canvas: &mut Canvas) {
        let (cursor, width) = (&mut self.cursor, canvas.width());
        match &self.content {
            Content::Detail(target) => match (view.port_of(target), view.node_of(target)) {
                (Some(port), _) => detail::draw_port(view, target, port, cursor, canvas),
                (None, Some(node)) => panel::draw(view, target, node, cursor, canvas),
                (None, None) => detail::draw_note(view, target, cursor, canvas),
            },
            Content::Ticket(lines) => {
                canvas.line(text::heading(
                    view.theme,
                    "Ticket: sent to the clipboard, if the terminal allows it",
                    width,
                ));
                let wrapped = |line: &String| {
                    let (label, words) = line.split_at(if line.starts_with("  ") {
                        2
                    } else {
                        line.find(": ").map_or(0, |colon| colon + 2)
                    });
                    text::paragraph(
                        view.theme,
                        Tone::Plain,
                        view.theme.span(Tone::Strong, label.to_owned()),
                        words,
                        width,
                    )
                };
                canvas.scrolled(lines.iter().flat_map(wrapped).collect(), cursor);
            }
            Content::Help => canvas.scrolled(help::page(view, width), cursor),
        }
    }
}
