//! What each key does outside a dialog.

use crossterm::event::KeyEvent;

use super::{App, Content, Effect, Layer, selection::Selection};
use crate::{
    fabric::{End, Phase, PortId, PortIndex, hostlist::natural_order},
    ui::{
        details::story,
        dialog::{Dialog, Purpose, Reset},
        keys::{self, Action},
        page::RowKey,
        pane::Shows,
        panes::PANES,
        place::Place,
        target::KeyTarget,
        theme::Tone,
        view::Amount,
        widgets::{Cursor, Layout, Motion},
    },
    wire::PortNumber,
    workers::{Request, Seek},
};

impl App {
    pub fn key(&mut self, key: KeyEvent) -> Vec<Effect> {
        self.message = None;
        match keys::lookup(self.place(), key) {
            None => self.type_key(key),
            Some(binding) => match self.lacking(binding.need) {
                Some(why) => self.refuse(why),
                None => self.act(binding.action, key),
            },
        }
        self.settle();
        let end = self.detail().and_then(|target| target.end);
        let open = match self.page().place() {
            Place::Port => end.and_then(|end| end.port_id()),
            Place::Switch | Place::Host => end.map(|end| PortId { guid: end.guid, port: PortNumber::MANAGEMENT }),
            _ => None,
        };
        if self.focus != open {
            self.focus = open;
            self.request(Request::Focus(open));
        }
        let pairs = self.layers.iter().rev().find_map(|layer| match &layer.content {
            Content::Path(page) => Some(page.rails.pairs.clone()),
            _ => None,
        });
        let pairs = pairs.unwrap_or_default();
        if self.traced != pairs {
            self.traced.clone_from(&pairs);
            self.request(Request::Trace(pairs));
        }
        self.tell_wish_for_jobs();
        self.take_effects()
    }

    pub(super) fn request(&mut self, request: Request) {
        self.effects.push(Effect::Request(request));
    }

    fn act(&mut self, action: Action, key: KeyEvent) {
        match action {
            Action::Quit => self.effects.push(Effect::Quit),
            Action::Suspend => self.effects.push(Effect::Suspend),
            Action::Repaint => self.effects.push(Effect::Repaint),
            Action::ShowPane => {
                let number = key.code.as_char().and_then(|digit| digit.to_digit(10)).unwrap_or(1);
                self.show_pane(number as usize - 1);
            }
            _ if self.dialog.is_some() => self.answer(action),
            Action::NextPane(by) => self.show_pane(round(self.scene.query.pane_number, by, PANES.len())),
            Action::Help if matches!(self.layers.last(), Some(Layer { content: Content::Help(_), .. })) => {
                self.layers.pop();
            }
            Action::Help => self.open(Content::Help(self.place())),
            Action::Move(motion) => self.step(motion),
            Action::Back if self.layers.is_empty() => self.scene.edit(|query| query.choices_mut().filter.clear()),
            Action::Back => drop(self.layers.pop()),
            Action::Filter => {
                self.layers.clear();
                self.dialog = Some(Dialog::Prompt(Purpose::Filter, String::new()));
            }
            Action::Scope => self.dialog = Some(Dialog::Prompt(Purpose::Scope, String::new())),
            Action::Maintenance => match self.scene.query.scope.clone() {
                Some(nodes) => {
                    let purpose = Purpose::Maintenance { nodes, is_open: self.scene.is_scope_in_maintenance() };
                    self.dialog = Some(Dialog::Prompt(purpose, String::new()));
                }
                None => self.refuse("A maintenance window is for the scope: press n, and name its hosts and switches."),
            },
            Action::Trace => self.dialog = Some(Dialog::Prompt(Purpose::Trace, String::new())),
            Action::Subnets => self.list_subnets(),
            Action::Pause if self.paused => self.resume(),
            Action::Pause => self.paused = true,
            Action::Save => self.request(Request::SaveSnapshot),
            Action::Rediscover => self.request(Request::Rediscover),
            Action::Seek(seek) => self.seek(seek),
            Action::SortMenu => {
                let orders = self.page().orders();
                let current = orders.iter().position(|order| order.in_force).unwrap_or(0);
                self.dialog = Some(Dialog::Sort(orders.iter().map(|order| order.name).collect(), Cursor::at(current)));
            }
            Action::NextSort(by) => self.next_order(by),
            Action::Reverse => self.scene.edit(|query| query.choices_mut().reversed = !query.choices().reversed),
            Action::NextView => self.next_view(),
            Action::NextAmount => self.scene.edit(|query| {
                query.amount = match query.amount {
                    Amount::Total => Amount::Increase,
                    Amount::Increase => Amount::Rate,
                    Amount::Rate => Amount::Total,
                }
            }),
            Action::Shade => self.scene.edit(|query| query.faceplate_by_traffic = !query.faceplate_by_traffic),
            Action::AllCounters => {
                self.scene.edit(|query| query.all_counters = !query.all_counters);
                self.selection().cursor.index = 0;
            }
            Action::Bits => self.scene.edit(|query| query.bits = !query.bits),
            Action::AllPorts => self.scene.edit(|query| query.clean_ports = !query.clean_ports),
            Action::Suppress => self.dialog = Some(Dialog::Suppress(Cursor::default())),
            Action::Zero => {
                let zero = self.scene.snapshot.clone();
                self.scene.edit(|query| {
                    query.zero = Some(zero);
                    query.amount = Amount::Increase;
                });
                self.say(Tone::Plain, "Increases now count from here. No counter was reset; Z undoes this.");
            }
            Action::Unzero => {
                self.scene.edit(|query| query.zero = None);
                self.say(Tone::Plain, format!("Increases count {}.", self.scene.increases_since()));
            }
            _ => match self.target(action) {
                Some(target) => self.act_on(target, action),
                None => self.refuse("Nothing is selected."),
            },
        }
    }

    /// With a port typed into the filter, a pane's keys act on that port, whichever end the row names first.
    fn target(&mut self, action: Action) -> Option<KeyTarget> {
        let page = self.page();
        let row = self.selection().cursor.index;
        let target = if action == Action::Open { page.opens(&self.scene, row) } else { page.target(&self.scene, row) };
        match self.scene.filter.picked {
            Some(picked) if self.layers.is_empty() => {
                let mut target = target.unwrap_or_default();
                target.end = Some(picked.into());
                // Enter leads to the port, not to a list of events.
                target.events.drain(..target.events.len().saturating_sub(1));
                Some(target)
            }
            _ => target,
        }
    }

    fn act_on(&mut self, target: KeyTarget, action: Action) {
        let view = &self.scene;
        match action {
            Action::Open => self.enter(target),
            Action::Copy => {
                let words = self.words_for(&target);
                self.say(Tone::Plain, format!("Copied: {words}"));
                self.effects.push(Effect::Copy(words));
            }
            Action::Ticket => self.open_ticket(target),
            Action::Mute => match view.findings_of(&target).first().map(|&finding| Box::new(finding.clone())) {
                Some(finding)
                    if finding.mute.is_some()
                        && finding.mute.as_ref()
                            == view.snapshot.work_areas.mute_of(&finding, view.snapshot.taken.wall) =>
                {
                    self.refuse("A maintenance window mutes this. To end it, name its nodes with n, and press M.")
                }
                Some(finding) if finding.mute.is_some() => self.request(Request::Unmute(finding.id)),
                Some(finding) => {
                    self.dialog = Some(Dialog::Prompt(Purpose::Mute { finding, for_good: false }, String::new()))
                }
                None => self.refuse("There is no finding here to mute."),
            },
            _ => match view.port_of(&target) {
                Some(port) => self.act_on_port(target, port, action),
                None => self.refuse("That needs a port; open this row, or pick one with /NAME/PORT."),
            },
        }
    }

    fn act_on_port(&mut self, target: KeyTarget, port: PortIndex, action: Action) {
        let topology = &self.scene.snapshot.topology;
        let id = topology.id(port);
        match action {
            Action::Reset => self.dialog = Some(Dialog::Reset(Reset::new(&self.scene, port))),
            Action::Repair => {
                let purpose = Purpose::Repair(id, self.scene.location(port).to_string());
                self.dialog = Some(Dialog::Prompt(purpose, String::new()));
            }
            Action::Verify => match story::verification_of(&self.scene, &target) {
                Some(verification) if !verification.finished => self.request(Request::Verify(None)),
                _ => self.dialog = Some(Dialog::Prompt(Purpose::Verify(id), String::new())),
            },
            Action::OtherEnd => match (topology[port].last_peer(), self.layers.last_mut()) {
                (Some(peer), Some(layer)) => {
                    layer.content =
                        Content::Detail(Box::new(KeyTarget { end: Some(topology.id(peer).into()), ..target }));
                }
                _ => self.refuse("No other end is known for this port."),
            },
            Action::OpenNode => {
                let content = Content::Detail(Box::new(KeyTarget::at(End { guid: id.guid, port: None })));
                // In place of what is open, so that walking the fabric from node to node piles nothing up.
                self.layers = vec![Layer { content, selection: Selection::on(RowKey::Port(id)) }];
            }
            _ => {}
        }
    }

    pub(super) fn open_ticket(&mut self, target: KeyTarget) {
        let lines = self.scene.ticket(&target);
        self.effects.push(Effect::Copy(lines.iter().map(|line| format!("{line}\n")).collect()));
        self.open(Content::Ticket(lines));
        self.await_jobs_for_ticket(target);
    }

    /// An order stays only in a view that has the same ones.
    fn next_view(&mut self) {
        let orders = |app: &Self| app.page().orders().iter().map(|order| order.name).collect::<Vec<_>>();
        let before = orders(self);
        self.scene.edit(|query| query.choices_mut().view = query.next_view());
        if self.scene.query.choices().order.is_some() && orders(self) != before {
            self.scene.edit(|query| (query.choices_mut().order, query.choices_mut().reversed) = (None, false));
        }
    }

    /// An incident that a recording has is shown as it was at the time.
    fn enter(&mut self, target: KeyTarget) {
        if let Some(run) = target.job {
            self.show_pane(0);
            return self.scope_to_job(run.id, run.hosts);
        }
        if let (Some(incident), Some(timeline)) = (&target.incident, &self.latest.timeline)
            && self.layers.is_empty()
            && timeline.start <= incident.finding.first_seen
        {
            self.selection().release();
            self.seek(Seek::Opening(incident.finding.first_seen));
        }
        self.open(Content::Detail(Box::new(target)));
    }

    fn seek(&mut self, seek: Seek) {
        self.resume();
        self.scene.edit(|query| query.held_feed = None);
        self.request(Request::Seek(seek));
    }

    /// A row's sentence, or else the name and GUID of what is selected.
    fn words_for(&self, target: &KeyTarget) -> String {
        if let Some(run) = &target.job {
            return run.hosts.to_string();
        }
        let view = &self.scene;
        let finding = target.finding.as_ref().or(target.incident.as_ref().map(|incident| &incident.finding));
        let sentence = finding.map(|finding| &finding.text).or(target.events.last().map(|entry| &entry.event.text));
        let shows_sentence = self.layers.is_empty() || matches!(self.place(), Place::Note | Place::Cause);
        let guid = target.end.map(|end| end.guid.to_string()).unwrap_or_default();
        match (sentence, view.port_of(target), view.node_of(target)) {
            (Some(sentence), ..) if shows_sentence => sentence.to_string(),
            (_, Some(port), _) => format!("{} {guid}", view.location(port)),
            (_, _, Some(node)) => format!("{} {guid}", view.catalog.title(node)),
            _ => guid,
        }
    }

    pub(super) fn open(&mut self, content: Content) {
        self.layers.push(Layer { content, selection: Selection::default() });
    }

    fn list_subnets(&mut self) {
        let origin = &self.latest.origin;
        if self.latest.phase == Phase::Discovering {
            return self.refuse("Which ports lead to other subnets is known once discovery has ended.");
        }
        if origin.other_subnets.is_empty() {
            return self.refuse("This host has no port on another subnet.");
        }
        let mut ports: Vec<_> = origin.other_subnets.iter().chain([&origin.device]).cloned().collect();
        ports.sort_by(|a, b| natural_order(a, b));
        let shown = ports.iter().position(|port| *port == origin.device).unwrap_or(0);
        let next = Cursor::at(round(shown, 1, ports.len()));
        self.dialog = Some(Dialog::Subnets(ports, next));
    }

    fn show_pane(&mut self, number: usize) {
        self.dialog = None;
        self.layers.clear();
        if self.latest.phase == Phase::HostOnly && PANES[number].shows != Shows::ThisHost {
            return self.refuse("There is no fabric here, so only the Transport pane has anything to show.");
        }
        if PANES[number].shows == Shows::Modules {
            self.request(Request::ReadEveryModule);
        }
        self.scene.edit(|query| query.pane_number = number);
    }

    fn step(&mut self, motion: Motion) {
        let is_feed = self.place() == Place::Events;
        if is_feed && !self.hold_feed(motion) {
            return self.selection().release();
        }
        let page = self.page();
        let view = self.scene.clone();
        let selection = self.selection();
        page.step(&mut selection.cursor, motion);
        let follows_first_row = motion == Motion::First && !is_feed && matches!(selection.cursor.layout, Layout::List);
        if follows_first_row && page.home(&view) == 0 {
            selection.release();
        } else {
            selection.pin(page.as_ref(), &view);
        }
    }

    /// The feed holds still while the user reads it. Gives whether it is held after this motion.
    fn hold_feed(&mut self, motion: Motion) -> bool {
        let was_held = self.scene.query.held_feed.is_some();
        let is_held = match motion {
            Motion::Up | Motion::PageUp | Motion::First => true,
            Motion::Last => false,
            _ => was_held,
        };
        if is_held != was_held {
            let feed = is_held.then(|| self.scene.snapshot.feed.clone());
            self.scene.edit(|query| query.held_feed = feed);
        }
        is_held
    }

    fn next_order(&mut self, by: isize) {
        let orders = self.page().orders();
        let worthwhile: Vec<usize> =
            (0..orders.len()).filter(|&at| orders[at].in_force || !orders[at].all_zero).collect();
        if let Some(current) = worthwhile.iter().position(|&at| orders[at].in_force) {
            self.sort_by(worthwhile[round(current, by, worthwhile.len())]);
        }
    }

    pub(super) fn sort_by(&mut self, order: usize) {
        self.scene.edit(|query| {
            query.choices_mut().order = Some(order);
            query.choices_mut().reversed = false;
        });
    }

    pub(super) fn resume(&mut self) {
        if self.paused {
            self.paused = false;
            self.scene.show(self.latest.clone());
        }
    }
}

/// The place `by` after `current` among `len`, round the end.
fn round(current: usize, by: isize, len: usize) -> usize {
    (current as isize + by).rem_euclid(len as isize) as usize
}
