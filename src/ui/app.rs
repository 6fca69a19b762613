//! The dashboard with no terminal: it takes snapshots, keys and the time, gives effects, and draws on any buffer.

mod actions;
mod answers;
mod jobs;
mod selection;

use std::{sync::Arc, time::Duration};

use self::{jobs::JobWishes, selection::Selection};
use super::{
    Options,
    details::{self, TicketPage, path::PathPage},
    dialog::Dialog,
    header::{self, Present},
    help::{self, Help},
    keys::{Action, Binding, Need},
    page::Page,
    pane::Shows,
    panes::{PANES, events::Events},
    place::Place,
    scene::Scene,
    target::KeyTarget,
    theme::Tone,
    view::View,
    widgets::{Canvas, text},
};
use crate::{
    fabric::{Event, EventKind, Moment, Now, Phase, PortId, Severity, Text},
    health::{Snapshot, Viewpoint},
    report::ticket::TicketLine,
    workers::{Reply, Request},
};
use ratatui::{Frame, buffer::Buffer, layout::Rect};
use rustc_hash::FxHashMap;

/// How long a message stays if no key is pressed. A failure stays until one is.
const MESSAGE_TIME: Duration = Duration::from_secs(15);
const MESSAGE_ROWS: usize = 4;

/// What a key asks of the world outside.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Request(Request),
    /// Text for the clipboard.
    Copy(String),
    /// Show the subnet behind this port of the host.
    Subnet(Text),
    Repaint,
    Suspend,
    Quit,
}

pub struct App {
    scene: Scene,
    /// The newest snapshot, which the view lags while it is paused.
    latest: Arc<Snapshot>,
    latest_arrived: Moment,
    paused: bool,
    now: Now,
    /// For each pane, and each kind of page that it has.
    selections: FxHashMap<(usize, Place), Selection>,
    /// What has been opened over the pane, the topmost last.
    layers: Vec<Layer>,
    dialog: Option<Dialog>,
    message: Option<Message>,
    /// How many events of the live feed have been looked through for a message.
    events_seen: u64,
    /// The port that the source was last told is open.
    focus: Option<PortId>,
    /// The pairs whose routes it was last told to trace.
    traced: Vec<[PortId; 2]>,
    jobs: JobWishes,
    effects: Vec<Effect>,
}

struct Layer {
    content: Content,
    selection: Selection,
}

enum Content {
    Detail(Box<KeyTarget>),
    Path(Arc<PathPage>),
    Ticket(Vec<TicketLine>),
    Help(Place),
}

struct Message {
    tone: Tone,
    text: String,
    since: Moment,
    is_reply: bool,
}

/// The slow half of [`App::show`], which any thread can run while the app goes on taking keys.
pub struct Preparation {
    scene: Option<Scene>,
    snapshot: Arc<Snapshot>,
}

/// A snapshot with its rows built, for [`App::accept`].
pub struct Prepared(Preparation);

impl Preparation {
    pub fn run(mut self) -> Prepared {
        if let Some(scene) = &mut self.scene {
            scene.show(self.snapshot.clone());
        }
        Prepared(self)
    }
}

impl App {
    pub fn new(options: Options) -> Self {
        Self {
            scene: Scene::new(options),
            latest: Arc::default(),
            latest_arrived: Moment::START,
            paused: false,
            now: Now::default(),
            selections: FxHashMap::default(),
            layers: Vec::new(),
            dialog: None,
            message: None,
            events_seen: 0,
            focus: None,
            traced: Vec::new(),
            jobs: JobWishes::default(),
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
        Preparation { scene: if self.paused { None } else { Some(self.scene.clone()) }, snapshot }
    }

    pub fn accept(&mut self, Prepared(Preparation { scene, snapshot }): Prepared) {
        self.relay_own_trouble(&snapshot);
        self.latest = snapshot.clone();
        self.latest_arrived = self.now.moment;
        match scene {
            _ if self.paused => return,
            Some(scene) => self.scene.replace(scene),
            None => self.scene.show(snapshot),
        }
        if self.scene.snapshot.phase == Phase::HostOnly && self.scene.pane().shows != Shows::ThisHost {
            let pane = PANES.iter().position(|pane| pane.shows == Shows::ThisHost).unwrap_or(0);
            self.scene.edit(|query| query.pane_number = pane);
        }
        self.take_in_jobs();
        self.settle();
    }

    /// What a snapshot has set off. Those of a key come from [`App::key`].
    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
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
        let events = snapshot.feed.entries().filter(|entry| entry.id > seen).map(|entry| &entry.event);
        // The Overview's top line names the earlier look already.
        let names_earlier_look = |event: &Event| {
            event.severity == Severity::Info
                && snapshot.earlier.as_ref().is_some_and(|earlier| event.text.as_str() == earlier.describe(event.time))
        };
        if let Some(event) = events.rev().find(|event| event.kind == EventKind::Monitor && !names_earlier_look(event)) {
            self.say(if event.severity == Severity::Info { Tone::Plain } else { Tone::Critical }, event.text.as_str());
        }
    }

    /// What is on screen: the topmost layer, or else the pane.
    fn page(&self) -> Arc<dyn Page> {
        match self.layers.last().map(|layer| &layer.content) {
            None => self.scene.page(),
            Some(Content::Detail(target)) if target.events.len() > 1 => {
                Arc::new(Events::of_cause(&self.scene, &target.events))
            }
            Some(Content::Detail(target)) => details::open(&self.scene, target),
            Some(Content::Path(page)) => page.clone(),
            Some(Content::Ticket(lines)) => Arc::new(TicketPage(lines.clone())),
            Some(Content::Help(place)) => Arc::new(Help(*place)),
        }
    }

    /// That of [`Self::page`].
    fn selection(&mut self) -> &mut Selection {
        match self.layers.last_mut() {
            Some(layer) => &mut layer.selection,
            None => self.selections.entry((self.scene.query.pane_number, self.scene.page().place())).or_default(),
        }
    }

    fn settle(&mut self) {
        if let Some(Layer { content: Content::Path(page), .. }) = self.layers.last_mut()
            && !page.fits(&self.scene)
        {
            *page = Arc::new(PathPage::new(&self.scene, page.rails.clone()));
        }
        let page = self.page();
        let view = self.scene.clone();
        let gone = self.selection().settle(page.as_ref(), &view);
        if self.message.is_none()
            && let Some(words) = gone.and_then(|key| selection::describe_gone(&view, &key))
        {
            self.say(Tone::Warning, words);
        }
    }

    fn say(&mut self, tone: Tone, text: impl Into<String>) {
        self.message = Some(Message { tone, text: text.into(), since: self.now.moment, is_reply: false });
    }

    pub(super) fn refuse(&mut self, why: impl Into<String>) {
        self.say(Tone::Warning, why);
    }

    fn detail(&self) -> Option<&KeyTarget> {
        match &self.layers.last()?.content {
            Content::Detail(target) => Some(target),
            Content::Path(_) | Content::Ticket(_) | Content::Help(_) => None,
        }
    }

    fn place(&self) -> Place {
        self.dialog.as_ref().map_or_else(|| self.page().place(), Dialog::place)
    }

    /// Why a key with this need cannot work now, if it cannot.
    fn lacking(&self, need: Need) -> Option<&'static str> {
        let latest = &self.latest;
        let live = self.scene.snapshot.viewpoint == Viewpoint::Live && latest.viewpoint == Viewpoint::Live;
        match need {
            Need::Nothing => None,
            _ if latest.phase == Phase::HostOnly => Some("There is no fabric here, only this host's adapters."),
            Need::Recording if latest.timeline.is_none() => {
                Some("There is no recording to step through; --record FILE keeps one.")
            }
            Need::Writable if !live => Some("Reset is refused: this is a recording, not the live fabric."),
            Need::Writable if latest.origin.read_only => Some("Reset is refused: fabrictop was started read-only."),
            Need::Present
                if [&self.scene.snapshot, latest].iter().any(|moment| moment.viewpoint == Viewpoint::Past) =>
            {
                Some("That needs the present, and this is a moment in the past.")
            }
            Need::Live if !live => Some("That needs the live fabric, and this is a recording."),
            _ => None,
        }
    }

    fn is_worth_a_hint(&self, binding: &Binding) -> bool {
        let in_pane = self.layers.is_empty() && self.dialog.is_none();
        match binding.action {
            Action::Back => !in_pane || !self.scene.filter.is_empty(),
            Action::Filter => in_pane,
            Action::Subnets => !self.latest.origin.other_subnets.is_empty() && (in_pane || self.dialog.is_some()),
            Action::NextView => !self.scene.pane().views.is_empty(),
            Action::Reset if matches!(self.place(), Place::Map | Place::Note) => false,
            _ => self.lacking(binding.need).is_none(),
        }
    }

    pub fn draw(&mut self, frame: &mut Frame) {
        self.render(frame.area(), frame.buffer_mut());
    }

    pub fn render(&mut self, area: Rect, buffer: &mut Buffer) {
        let theme = self.scene.theme;
        let mut canvas = Canvas::new(buffer, area, theme);
        let present =
            Present { wall: self.now.wall, waited: self.now.moment.since(self.latest_arrived), paused: self.paused };
        header::draw(&self.scene, &present, &mut canvas);
        let hints = help::hints(&self.scene, self.place(), |binding| self.is_worth_a_hint(binding), canvas.width());
        canvas.bottom(1).line(hints);
        if let Some(dialog) = &self.dialog {
            dialog.draw_prompt(&self.scene, &mut canvas);
        }
        if let Some(message) = &self.message {
            let lines = text::paragraph(theme, message.tone, " ", &message.text, canvas.width());
            canvas.bottom(lines.len().min(MESSAGE_ROWS)).lines(lines);
        }
        let view = if self.layers.is_empty() { self.scene.as_sorted() } else { View::clone(&self.scene) };
        self.page().draw(&view, &mut self.selection().cursor, &mut canvas.underlay());
        if let Some(dialog) = &mut self.dialog {
            dialog.draw_box(&self.scene, &mut canvas);
        }
        if !theme.unicode {
            for cell in buffer.content.iter_mut().filter(|cell| !cell.symbol().is_ascii()) {
                cell.set_symbol("?");
            }
        }
    }
}
