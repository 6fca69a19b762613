//! The machines, and where each one's outputs go. A new machine joins the engine here.

use super::{
    admission::Sweeps,
    exchange::Exchange,
    managers::{self, ManagerWatch},
    notices::{self, Channel, Notices},
    pkeys::PkeyReader,
    poll::{self, Poller},
    query::{Completion, Query, Recipient},
    registers::{RegisterReader, View},
    reset::{self, Resets},
    scout::Scout,
    service_levels::ServiceLevels,
    settings::Settings,
    subnet::Subnet,
    subscription::{self, Subscriber},
    survey::{self, Depth, Survey},
    ticks::TickReader,
    tracer::Tracer,
};
use crate::{
    fabric::{Event, EventKind, Now, PortId, PortIndex, Rise, route::TablePart, waiting::Model},
    wire::{Address, Guid, Lid, LocalPort, sa::InformInfo},
};

/// Whose query it is, and what that machine needs to know of it.
#[derive(Clone, Copy, Debug)]
pub enum Asker {
    Survey(survey::Question),
    Poller(PortIndex),
    Scout(PortIndex),
    Registers(Guid),
    Reset(PortId),
    Managers(managers::Question),
    Subscriber(InformInfo),
    ServiceLevels,
    Tracer(TablePart),
    Ticks(Model),
    Pkeys(PortId),
}

pub struct Machines {
    pub exchange: Exchange<Asker>,
    pub survey: Survey,
    pub poller: Poller,
    /// Only during the first discovery.
    pub scout: Option<Scout>,
    pub registers: RegisterReader,
    pub resets: Resets,
    pub managers: ManagerWatch,
    pub subscriber: Subscriber,
    pub notices: Notices,
    pub service_levels: ServiceLevels,
    pub tracer: Tracer,
    pub ticks: TickReader,
    pub pkeys: PkeyReader,
    /// What has come out for the user and has not been taken yet.
    pub events: Vec<Event>,
    pub rises: Vec<Rise>,
}

impl Machines {
    pub fn new(now: Now, local: LocalPort, settings: &Settings) -> Self {
        let (reach, read_policy) = settings.run.policies();
        Self {
            exchange: Exchange::new(settings),
            survey: Survey::new(now, local, reach, settings),
            poller: Poller::new(read_policy, settings),
            scout: None,
            registers: RegisterReader::new(settings),
            resets: Resets::default(),
            managers: ManagerWatch::default(),
            subscriber: Subscriber::default(),
            notices: Notices::default(),
            service_levels: ServiceLevels::new(settings.path_records),
            tracer: Tracer::default(),
            ticks: TickReader::default(),
            pkeys: PkeyReader::default(),
            events: Vec::new(),
            rises: Vec::new(),
        }
    }

    pub fn ask(&mut self, now: Now, asker: Asker, mut query: Query) {
        let Subnet { local, keys, .. } = self.survey.subnet();
        if query.to == Recipient::Sa {
            query.mad.set_sa_key(keys.sa_key);
        }
        let to = match query.to {
            Recipient::EndOfRoute => Address::subnet(Lid::PERMISSIVE),
            Recipient::Sma(lid) => Address::subnet(lid),
            Recipient::Agent(lid) => Address::general(lid, self.service_levels.sl(lid), local.management_pkey_index()),
            Recipient::Redirected(address) => address,
            Recipient::Sa => Address::general(local.sm_lid, local.sm_sl, local.management_pkey_index()),
        };
        self.exchange.ask(now.moment, asker, to, query);
    }

    pub fn deliver(&mut self, now: Now, asker: Asker, completion: Completion<'_>) {
        let subnet = self.survey.subnet();
        match asker {
            Asker::Survey(question) => self.survey.on_answer(now, question, completion),
            Asker::Poller(port) => self.poller.on_answer(now, subnet, port, completion),
            Asker::Scout(port) => {
                if let Some(scout) = &mut self.scout {
                    scout.on_answer(now, port, completion);
                }
            }
            Asker::Registers(node) => self.registers.on_answer(now, subnet, node, completion.answer),
            Asker::Reset(port) => self.resets.on_answer(subnet, port, completion.answer),
            Asker::Managers(question) => self.managers.on_answer(now, subnet, question, completion.answer),
            Asker::Subscriber(asked) => self.subscriber.on_answer(now, asked, completion.answer),
            Asker::ServiceLevels => {
                if let Some(warning) = self.service_levels.on_answer(now, completion.answer) {
                    self.events.push(warning);
                }
            }
            Asker::Tracer(part) => {
                self.tracer.on_answer(now.moment, part, completion.answer);
                self.ask_tables(now);
            }
            Asker::Ticks(model) => self.ticks.on_answer(model, completion.answer),
            Asker::Pkeys(port) => self.pkeys.on_answer(now, subnet, port, completion.answer),
        }
        self.pass_on_outputs(now);
    }

    /// Runs the timers of the machines that need a topology.
    pub fn tick(&mut self, now: Now) {
        self.survey.tick(now, self.subscriber.brings_link_traps());
        self.managers.tick(now, self.survey.subnet(), self.survey.completeness());
        self.pass_on_outputs(now);
        let has_master = self.managers.master().is_some();
        if has_master
            && let Some(query) = self.service_levels.tick(now.moment, self.survey.subnet(), self.survey.wanted_lids())
        {
            self.ask(now, Asker::ServiceLevels, query);
        }
        if self.managers.has_checked() {
            self.subscriber.tick(now, has_master && self.survey.subnet().is_routed());
        }
        self.ask_tables(now);
        self.pkeys.tick(now.moment, &self.survey.subnet().topology);
    }

    pub fn ask_tables(&mut self, now: Now) {
        if let Some((part, query)) = self.tracer.next_query(now.moment, self.survey.subnet()) {
            self.ask(now, Asker::Tracer(part), query);
        }
    }

    /// Only an earlier sweep shows which models wait.
    pub fn ask_ticks(&mut self, now: Now) {
        if self.poller.sweep_count() > 0 {
            for (model, query) in self.ticks.queries(self.survey.subnet(), self.poller.readings()) {
                self.ask(now, Asker::Ticks(model), query);
            }
        }
    }

    /// Asks every silent node again at once, after a change that may have been all that it lacked.
    pub fn retry_silent_nodes(&mut self) {
        for node in self.exchange.end_every_back_off() {
            self.survey.look_again(node);
        }
        self.poller.retry_silent_agents();
    }

    /// The survey and the poller always have more to ask, so they are asked for it as room comes free.
    pub fn fill_windows(&mut self, now: Now) {
        self.pass_on_outputs(now);
        self.poller.start_jobs(now, self.survey.subnet(), self.exchange.admission());
        if let Some(scout) = &mut self.scout
            && self.service_levels.are_settled()
        {
            scout.start_jobs(now, self.exchange.admission());
        }
        self.pass_on_outputs(now);
        while self.exchange.admission().has_smp_room()
            && let Some((question, query)) = self.survey.next_query(now)
        {
            self.ask(now, Asker::Survey(question), query);
        }
        while self.exchange.admission().has_smp_room()
            && let Some((port, query)) = self.pkeys.next_query(self.survey.subnet())
        {
            self.ask(now, Asker::Pkeys(port), query);
        }
    }

    /// Registers are read of ports whose counters have been, so they wait for the first sweep.
    pub fn schedule_registers(&mut self, now: Now) {
        if self.poller.sweep_count() > 0 {
            self.registers.tick(View { now, subnet: self.survey.subnet(), readings: self.poller.readings() });
        }
    }

    pub fn ask_registers(&mut self, now: Now, sweeps: Sweeps) {
        while self.exchange.admission().has_register_room(now.moment, sweeps, self.registers.queries_out()) {
            let view = View { now, subnet: self.survey.subnet(), readings: self.poller.readings() };
            let Some((node, query)) = self.registers.next_query(view) else { return };
            self.ask(now, Asker::Registers(node), query);
        }
    }

    /// Passes on every output, and those that it leads to.
    pub fn pass_on_outputs(&mut self, now: Now) {
        loop {
            if let Some(output) = self.survey.next_output() {
                self.on_survey_output(output);
            } else if let Some(output) = self.poller.next_output() {
                self.on_poller_output(now, output);
            } else if let Some((port, query)) = self.scout.as_mut().and_then(Scout::next_query) {
                self.ask(now, Asker::Scout(port), query);
            } else if let Some(output) = self.resets.next_output() {
                self.on_reset_output(now, output);
            } else if let Some(output) = self.managers.next_output() {
                self.on_managers_output(now, output);
            } else if let Some(output) = self.subscriber.next_output() {
                self.on_subscriber_output(now, output);
            } else if let Some(output) = self.notices.next_output() {
                self.on_notices_output(now, output);
            } else {
                return;
            }
        }
    }

    fn on_survey_output(&mut self, output: survey::Output) {
        match output {
            survey::Output::Event(event) => {
                if let EventKind::LinkDown { peer } | EventKind::LinkUp { peer } = event.kind {
                    let near = event.subject.as_ref().and_then(|subject| subject.port_id());
                    for port in near.into_iter().chain(peer) {
                        self.registers.on_link_changed(port);
                    }
                }
                self.events.push(event);
            }
            survey::Output::Addressed(holder) => self.poller.on_addressed(holder),
            survey::Output::Changed(node) => self.exchange.end_back_off(node),
            survey::Output::OwnPortReturned => _ = self.exchange.end_every_back_off(),
            survey::Output::Gone(port) => self.poller.on_port_gone(port),
        }
    }

    fn on_poller_output(&mut self, now: Now, output: poll::Output) {
        match output {
            poll::Output::Ask(port, query) => self.ask(now, Asker::Poller(port), query),
            poll::Output::Event(event) => self.events.push(event),
            poll::Output::Rise(rise) => self.rises.push(rise),
            poll::Output::Recheck(port) => self.survey.look_soon(port),
            poll::Output::ReadForReset(port, result) => {
                let read = result.map(|agent| (&self.poller.readings()[port], agent));
                self.resets.on_read(now, self.survey.subnet(), port, read);
            }
        }
    }

    fn on_reset_output(&mut self, now: Now, output: reset::Output) {
        let topology = &self.survey.subnet().topology;
        match output {
            reset::Output::Ask(port, query) => self.ask(now, Asker::Reset(port), query),
            reset::Output::Read(port) => self.poller.read_before_reset(topology, port),
            reset::Output::Clearing(port, counters) => self.poller.on_own_reset(port, counters),
            reset::Output::ReadBack(port) => self.poller.read_after_reset(topology, port),
            reset::Output::Event(event) => self.events.push(event),
        }
    }

    fn on_managers_output(&mut self, now: Now, output: managers::Output) {
        match output {
            managers::Output::Ask(question, query) => self.ask(now, Asker::Managers(question), query),
            managers::Output::Event(event) => self.events.push(event),
            managers::Output::Recheck(port) => self.survey.look_soon(port),
            managers::Output::ReadAddress(port) => self.survey.read_address(port),
            managers::Output::DiscoverTheRest => self.survey.discover_the_rest(),
            managers::Output::NewMaster => {
                self.exchange.end_every_back_off();
                self.poller.doubt_every_lid();
                self.service_levels.invalidate();
                self.tracer.expect_rerouting(now.moment);
                self.subscriber.on_new_master();
            }
        }
    }

    fn on_subscriber_output(&mut self, now: Now, output: subscription::Output) {
        match output {
            subscription::Output::Ask(record, query) => self.ask(now, Asker::Subscriber(record), query),
            subscription::Output::Acknowledge(to, mad) => self.exchange.respond(to, mad),
            subscription::Output::Event(event) => self.events.push(event),
            subscription::Output::Notice(notice) => {
                self.notices.receive(now, &self.survey.subnet().topology, notice, Channel::Report, None);
            }
        }
    }

    fn on_notices_output(&mut self, now: Now, output: notices::Output) {
        match output {
            notices::Output::Event(event) => self.events.push(event),
            notices::Output::LinkChanged(switch) => self.survey.look_now(now.moment, switch, Depth::Cabling),
            notices::Output::PortChanged(port) => self.survey.look_now(now.moment, port, Depth::Full),
            // The way to a port that has gone often ends in a timeout, which must hold up nothing urgent.
            notices::Output::PortLeft(port) => self.survey.look_soon(port),
        }
    }
}
