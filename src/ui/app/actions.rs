//! What each key does outside a dialog.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::{App, Content, Effect, Layer};
use crate::{
    fabric::{End, Phase, Request, Severity},
    ui::{
        Pane, cycle, detail,
        dialog::{Dialog, Purpose, Reset},
        keys::{self, Action, Place},
        panel,
        theme::Tone,
        view::{Amount, FabricView, Field, Query, Sort, Target},
        widgets::{Cursor, Motion},
    },
};

impl App {
    pub fn key(&mut self, key: KeyEvent) -> Vec<Effect> {
        // Over a slow link, Esc and the next key arrive together, which reads as Alt. Esc y must not confirm a reset.
        if key.modifiers.contains(KeyModifiers::ALT) {
            return [KeyCode::Esc.into(), KeyEvent::new(key.code, key.modifiers - KeyModifiers::ALT)]
                .map(|key| self.key(key))
                .concat();
        }
        self.message = None;
        match keys::lookup(self.place(), key) {
            None => self.type_key(key),
            Some(binding) => match self.lacking(binding.need) {
                Some(why) => self.refuse(why),
                None => self.act(binding.action),
            },
        }
        self.settle();
        let open = self.detail().and_then(|target| target.end?.port_id());
        if std::mem::replace(&mut self.focus, open) != open {
            self.request(Request::Focus(open));
        }
        std::mem::take(&mut self.effects)
    }

    pub(super) fn request(&mut self, request: Request) {
        self.effects.push(Effect::Request(request));
    }

    fn act(&mut self, action: Action) {
        let pane = self.view.query.pane;
        match action {
            Action::Quit => self.effects.push(Effect::Quit),
            Action::Suspend => self.effects.push(Effect::Suspend),
            Action::Repaint => self.effects.push(Effect::Repaint),
            Action::Show(pane) => self.show_pane(pane),
            _ if self.dialog.is_some() => self.answer(action),
            Action::NextPane(by) => self.show_pane(cycle(&Pane::ALL, pane, by)),
            Action::Help if matches!(self.layers.last(), Some(Layer { content: Content::Help, .. })) => {
                drop(self.layers.pop())
            }
            Action::Help => self.open(Content::Help),
            Action::Move(motion) => self.step(motion),
            Action::Back if self.layers.is_empty() => self.view.edit(|query| query.filters[pane as usize].clear()),
            Action::Back => drop(self.layers.pop()),
            Action::Filter => {
                self.layers.clear();
                self.dialog = Some(Dialog::Prompt(Purpose::Filter, String::new()));
            }
            Action::Scope => self.dialog = Some(Dialog::Prompt(Purpose::Scope, String::new())),
            Action::Pause if self.paused => self.resume(),
            Action::Pause => self.paused = true,
            Action::Save => self.request(Request::SaveSnapshot),
            Action::Rediscover => self.request(Request::Rediscover),
            Action::Seek(seek) => {
                self.resume();
                self.view.edit(|query| query.held_feed = None);
                self.request(Request::Seek(seek));
            }
            Action::SortMenu => {
                let current = Field::sortable(pane).iter().position(|&field| field == self.view.query.sort().by);
                self.dialog = Some(Dialog::Sort(Cursor::at(current.unwrap_or(0))));
            }
            Action::NextSort(by) => {
                let (mut fields, current) = (Field::sortable(pane), self.view.query.sort().by);
                let all_zero =
                    |field| matches!(field, Field::Counter(counter) if !self.view.rows.nonzero.contains(counter));
                fields.retain(|&field| field == current || !all_zero(field));
                self.sort(Sort::by(cycle(&fields, current, by)));
            }
            Action::Reverse => self.sort(Sort { reversed: !self.view.query.sort().reversed, ..self.view.query.sort() }),
            Action::NextView => self.view.edit(next_view),
            Action::Bits => self.view.edit(|query| query.bits ^= true),
            Action::AllPorts => self.view.edit(|query| query.clean_ports ^= true),
            Action::Suppress => self.dialog = Some(Dialog::Suppress(Cursor::default())),
            Action::Zero => {
                let zero = self.view.snapshot.clone();
                self.view.edit(|query| (query.zero, query.amount) = (Some(zero), Amount::Increase));
                self.say(Tone::Plain, "Increases now count from here. No counter was reset; Z undoes this.");
            }
            Action::Unzero => {
                self.view.edit(|query| query.zero = None);
                self.say(Tone::Plain, format!("Increases count {}.", self.view.increases_since()));
            }
            _ => match self.target() {
                Some(target) => self.act_on(target, action),
                None => self.refuse("Nothing is selected."),
            },
        }
    }

    fn act_on(&mut self, target: Target, action: Action) {
        let (view, topology) = (&self.view, &self.view.snapshot.topology);
        match (action, view.port_of(&target)) {
            (Action::Open, _) => self.open(Content::Detail(Box::new(target))),
            (Action::Copy, _) => {
                let words = self.words_for(&target);
                self.say(Tone::Plain, format!("Copied: {words}"));
                self.effects.push(Effect::Copy(words));
            }
            (Action::Ticket, _) => {
                let lines = view.ticket(&target);
                self.effects.push(Effect::Copy(lines.join("\n") + "\n"));
                self.open(Content::Ticket(lines));
            }
            (Action::Mute, _) => match view.findings_of(&target).first().map(|&finding| Box::new(finding.clone())) {
                Some(finding) if finding.mute.is_some() => self.request(Request::Unmute(finding.id)),
                Some(finding) => {
                    self.dialog = Some(Dialog::Prompt(Purpose::Mute { finding, for_good: false }, String::new()))
                }
                None => self.refuse("There is no finding here to mute."),
            },
            (_, None) => self.refuse("That needs a port; open this row, or pick one with /NAME/PORT."),
            (Action::Reset, Some(port)) => self.dialog = Some(Dialog::Reset(Reset::new(view, port))),
            (Action::Verify, Some(port)) => match detail::verification_of(view, &target) {
                Some(verification) if !verification.finished => self.request(Request::Verify(None)),
                _ => self.dialog = Some(Dialog::Prompt(Purpose::Verify(topology.id(port)), String::new())),
            },
            (Action::OtherEnd, Some(port)) => match (topology[port].last_peer(), self.layers.last_mut()) {
                (Some(peer), Some(layer)) => {
                    layer.content = Content::Detail(Box::new(Target { end: Some(topology.id(peer).into()), ..target }));
                }
                _ => self.refuse("No other end is known for this port."),
            },
            (Action::OpenNode, Some(port)) => {
                let node = Target::at(End { guid: topology.id(port).guid, port: None });
                let row = panel::ports(view, topology[port].node).iter().position(|&other| other == port);
                // In place of what is open, so that walking the fabric from node to node piles nothing up.
                self.layers =
                    vec![Layer { content: Content::Detail(Box::new(node)), cursor: Cursor::at(row.unwrap_or(0)) }];
            }
            _ => {}
        }
    }

    /// What the keys act on: the open port, the port under the cursor of an open node, or the selected row.
    fn target(&mut self) -> Option<Target> {
        let Some(layer) = self.layers.last() else { return self.selections.target(&self.view) };
        let target = self.detail()?;
        let Some(node) = self.view.node_of(target).filter(|_| self.place() == Place::Node) else {
            return Some(target.clone());
        };
        let port =
            panel::ports(&self.view, node).get(layer.cursor.index).map(|&port| self.view.snapshot.topology.id(port));
        Some(Target { end: port.map(End::from).or(target.end), ..target.clone() })
    }

    fn words_for(&self, target: &Target) -> String {
        let topology = &self.view.snapshot.topology;
        let listed = self.layers.is_empty() || self.place() == Place::Note;
        let sentence = target
            .finding
            .as_ref()
            .map(|finding| &finding.text)
            .or(target.event.as_ref().map(|entry| &entry.event.text));
        match (sentence.filter(|_| listed), self.view.port_of(target), self.view.node_of(target)) {
            (Some(sentence), ..) => sentence.to_string(),
            (_, Some(port), _) => format!("{} {}", topology.port_title(port), topology.node_of(port).guid),
            (_, _, Some(node)) => format!("{} {}", topology[node].title(), topology[node].guid),
            _ => target.end.map(|end| end.guid.to_string()).unwrap_or_default(),
        }
    }

    fn open(&mut self, content: Content) {
        self.layers.push(Layer { content, cursor: Cursor::default() });
    }

    fn show_pane(&mut self, pane: Pane) {
        (self.dialog, self.layers) = (None, Vec::new());
        if self.latest.0.phase == Phase::HostOnly && pane != Pane::Transport {
            return self.refuse("There is no fabric here, so only the Transport pane has anything to show.");
        }
        self.view.edit(|query| query.pane = pane);
    }

    fn step(&mut self, motion: Motion) {
        let node = self.detail().and_then(|target| self.view.node_of(target)).filter(|_| self.place() == Place::Node);
        if let Some(layer) = self.layers.last_mut() {
            return layer.cursor.step(motion, node.map_or(usize::MAX, |node| panel::ports(&self.view, node).len()));
        }
        if self.view.query.pane != Pane::Events {
            return self.selections.step(&self.view, motion);
        }
        // The feed holds still while the user reads it.
        let held = self.view.query.held_feed.is_some();
        let holds = matches!(motion, Motion::Up | Motion::PageUp | Motion::First) || held && motion != Motion::Last;
        if holds != held {
            let feed = holds.then(|| self.view.snapshot.feed.clone());
            self.view.edit(|query| query.held_feed = feed);
        }
        self.selections.step(&self.view, if holds { motion } else { Motion::Last });
    }

    pub(super) fn sort(&mut self, sort: Sort) {
        self.view.edit(|query| query.sorts[query.pane as usize] = sort);
    }

    pub(super) fn resume(&mut self) {
        if std::mem::take(&mut self.paused) {
            self.view.show(self.latest.0.clone());
        }
    }
}

fn next_view(query: &mut Query) {
    match query.pane {
        Pane::Errors => query.amount = cycle(&[Amount::Total, Amount::Increase, Amount::Rate], query.amount, 1),
        Pane::Traffic => query.packets ^= true,
        Pane::Events => {
            query.least_severity =
                cycle(&[Severity::Info, Severity::Warning, Severity::Critical], query.least_severity, 1)
        }
        _ => {
            query.fabric = cycle(&[FabricView::Nodes, FabricView::HealthGrid, FabricView::TrafficGrid], query.fabric, 1)
        }
    }
}
