//! One sweep in the lines of ibqueryerrors, which sites' scripts parse.

mod link_info;
#[cfg(test)]
mod tests;

use std::fmt::{self, Write};

use link_info::LinkInfo;

use crate::{
    fabric::{NodeIndex, Observation, PortIndex, ReadStatus, Reading, Topology},
    health::{Snapshot, Verdict, verdict::Gap},
    wire::{
        Counter, CounterSet,
        counter::OCTETS_PER_WORD,
        pma::{Block, PmaCapabilities},
    },
};

const CHECKED: CounterSet = CounterSet::ERRORS.union(CounterSet::only(Counter::PortXmitWait));

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// In the file's order; `None` if there is no file.
    pub thresholds: Option<Vec<(Counter, u64)>>,
    /// In the command line's order.
    pub suppressed: Vec<Counter>,
    pub details: bool,
    /// Add the traffic counters to each line of errors.
    pub data: bool,
    /// Every port's traffic counters, and no error check.
    pub counters_only: bool,
    pub link_info: bool,
}

/// A node, and those of its ports that were to be read.
#[derive(Clone, Debug)]
pub struct NodePorts {
    pub node: NodeIndex,
    pub ports: Vec<PortIndex>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub nodes: usize,
    pub bad_nodes: usize,
    pub ports: usize,
    pub bad_ports: usize,
    pub unread_ports: usize,
}

impl Options {
    /// The counters that the report can show.
    pub fn counters(&self) -> CounterSet {
        let only_if = |wanted, counters| if wanted { counters } else { CounterSet::EMPTY };
        only_if(self.counters_only || self.data, CounterSet::TRAFFIC)
            | only_if(!self.counters_only, CHECKED)
            | only_if(!self.counters_only && self.details, CounterSet::DETAILS)
    }
}

pub fn write(out: &mut String, snapshot: &Snapshot, targets: &[NodePorts], options: &Options) -> Summary {
    let mut limits = [0; Counter::COUNT];
    for &(counter, limit) in options.thresholds.iter().flatten() {
        limits[counter as usize] = limit;
    }
    let checked = CHECKED - options.suppressed.iter().copied().collect();
    let mut report = Report { out, snapshot, options, limits, checked, summary: Summary::default() };
    let written = targets.iter().try_for_each(|target| report.node(target)).and_then(|()| report.footer());
    written.expect("a String takes any text");
    report.summary
}

struct Report<'a> {
    out: &'a mut String,
    snapshot: &'a Snapshot,
    options: &'a Options,
    limits: [u64; Counter::COUNT],
    checked: CounterSet,
    summary: Summary,
}

impl Report<'_> {
    fn node(&mut self, target: &NodePorts) -> fmt::Result {
        let answered = |port: &PortIndex| self.snapshot.readings[*port].status == ReadStatus::Ok;
        let read: Vec<_> = target.ports.iter().copied().filter(answered).collect();
        self.summary.unread_ports += target.ports.len() - read.len();
        if read.is_empty() {
            return Ok(());
        }
        self.summary.nodes += 1;
        if self.options.counters_only { self.traffic(target.node, &read) } else { self.errors(target.node, &read) }
    }

    fn traffic(&mut self, node: NodeIndex, ports: &[PortIndex]) -> fmt::Result {
        let Observation { topology, readings, .. } = &self.snapshot.observed;
        let node = &topology[node];
        self.summary.ports += ports.len();
        writeln!(self.out, "Data Counters for {:#x} \"{}\"", node.guid.0, node.name)?;
        for &port in ports {
            write!(self.out, "   GUID {:#x} port {}:", node.guid.0, topology[port].number)?;
            self.values(&readings[port], (readings[port].known & CounterSet::TRAFFIC).iter())?;
            self.link_info(port)?;
        }
        Ok(())
    }

    fn errors(&mut self, index: NodeIndex, ports: &[PortIndex]) -> fmt::Result {
        let Observation { topology, readings, .. } = &self.snapshot.observed;
        let node = &topology[index];
        let sum = self.sum(index, ports);
        if sum.as_ref().is_some_and(|sum| self.beyond(sum).is_empty()) {
            // Where the sum is clean, ibqueryerrors counts every port but port 0.
            self.summary.ports += usize::from(node.port_count);
            return Ok(());
        }
        self.summary.ports += ports.len();
        let bad: Vec<_> = ports.iter().copied().filter(|&port| !self.beyond(&readings[port]).is_empty()).collect();
        if bad.is_empty() && sum.is_none() {
            return Ok(());
        }
        self.summary.bad_nodes += 1;
        self.summary.bad_ports += bad.len();
        let guid = |port| topology[topology.addressed_port(port)].guid.0;
        if node.is_switch() {
            writeln!(self.out, "Errors for {:#x} \"{}\"", guid(ports[0]), node.name)?;
        } else {
            writeln!(self.out, "Errors for \"{}\"", node.name)?;
        }
        if let Some(sum) = sum
            && node.is_switch()
        {
            write!(self.out, "   GUID {:#x} port ALL:", guid(ports[0]))?;
            self.error_values(&sum)?;
        }
        for port in bad {
            write!(self.out, "   GUID {:#x} port {}:", guid(port), topology[port].number)?;
            self.error_values(&readings[port])?;
            self.link_info(port)?;
        }
        Ok(())
    }

    /// What the agent would answer for all ports at once; `None` if it cannot, or if a port is missing from `read`.
    fn sum(&self, node: NodeIndex, read: &[PortIndex]) -> Option<Reading> {
        let Observation { topology, readings, .. } = &self.snapshot.observed;
        let agent = readings[*read.first()?].agent;
        if !agent.has(PmaCapabilities::ALL_PORT_SELECT) || read.len() < NodePorts::whole(topology, node).ports.len() {
            return None;
        }
        let mut sum = Reading::default();
        sum.agent = agent;
        let wide = agent.offered(Block::Extended);
        for reading in read.iter().map(|&port| &readings[port]) {
            sum.known |= reading.known;
            for counter in reading.known.iter() {
                let ceiling = if wide.contains(counter) { u64::MAX } else { counter.narrow_max().unwrap_or(u64::MAX) };
                sum.totals
                    .set(counter, sum.totals.get(counter).saturating_add(reading.totals.get(counter)).min(ceiling));
            }
        }
        Some(sum)
    }

    fn beyond(&self, reading: &Reading) -> CounterSet {
        let counters = (self.checked & reading.known).iter();
        counters.filter(|&counter| reading.totals.get(counter) > self.limits[counter as usize]).collect()
    }

    fn error_values(&mut self, reading: &Reading) -> fmt::Result {
        let shown = self.options.counters() & reading.known;
        let non_zero = |counters: CounterSet| (counters & shown).iter().filter(|&c| reading.totals.get(c) != 0);
        let with_details = |counter| {
            std::iter::once(counter).chain(non_zero(match counter {
                Counter::PortRcvErrors => CounterSet::RECEIVE_DETAILS,
                Counter::PortXmitDiscards => CounterSet::DISCARD_DETAILS,
                _ => CounterSet::EMPTY,
            }))
        };
        self.values(reading, self.beyond(reading).iter().flat_map(with_details).chain(non_zero(CounterSet::TRAFFIC)))
    }

    /// Ends a port's line. Traffic, and errors of 64 bits, come with a scaled form.
    fn values(&mut self, reading: &Reading, counters: impl Iterator<Item = Counter>) -> fmt::Result {
        let scaled = CounterSet::TRAFFIC | reading.agent.offered(Block::Extended);
        for counter in counters {
            let value = reading.totals.get(counter);
            if scaled.contains(counter) {
                write!(self.out, " [{counter} == {value} ({})]", Scaled(counter, value))?;
            } else {
                write!(self.out, " [{counter} == {value}]")?;
            }
        }
        writeln!(self.out)
    }

    fn link_info(&mut self, port: PortIndex) -> fmt::Result {
        if self.options.link_info { writeln!(self.out, "{}", LinkInfo(&self.snapshot.topology, port)) } else { Ok(()) }
    }

    fn footer(&mut self) -> fmt::Result {
        let (out, Summary { nodes, bad_nodes, ports, bad_ports, unread_ports }) = (&mut *self.out, self.summary);
        writeln!(out, "\n## Summary: {nodes} nodes checked, {bad_nodes} bad nodes found")?;
        writeln!(out, "##          {ports} ports checked, {bad_ports} ports have errors beyond threshold")?;
        out.push_str(if self.options.thresholds.is_some() { "## Thresholds: " } else { "## (null)" });
        for (counter, limit) in self.options.thresholds.iter().flatten() {
            write!(out, "[{counter} = {limit}]")?;
        }
        if unread_ports > 0 {
            write!(out, "\n##          {unread_ports} PMA query failures")?;
        }
        out.push_str("\n## Suppressed:");
        self.options.suppressed.iter().try_for_each(|counter| write!(out, " {counter}"))?;
        writeln!(out)
    }
}

/// A line for all that kept the pass from being whole. Each node and each unexplored port has its own.
pub fn gap_lines(snapshot: &Snapshot, verdict: &Verdict) -> Vec<String> {
    let mut lines = Vec::new();
    for gap in &verdict.gaps {
        if let Gap::Unexplored(ports) = gap {
            for &port in ports {
                lines.push(format!("what is cabled to {} could not be discovered", snapshot.topology.port_title(port)));
            }
        } else {
            lines.push(super::verdict::gap(snapshot, gap).to_string());
        }
    }
    lines
}

impl NodePorts {
    /// Every port of a node that has counters, up or down.
    pub fn whole(topology: &Topology, node: NodeIndex) -> Self {
        Self { node, ports: topology[node].slots().filter(|&port| topology.has_counters(port)).collect() }
    }
}

/// `36.562KB`. Single precision, and a step that the raw count chooses, give ibqueryerrors' digits.
struct Scaled(Counter, u64);

impl fmt::Display for Scaled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(counter, count) = *self;
        let is_data = matches!(counter, Counter::PortXmitData | Counter::PortRcvData);
        let amount = count as f32 * if is_data { OCTETS_PER_WORD as f32 } else { 1.0 };
        let in_step = |step: u32| amount / (1u64 << (10 * step)) as f32;
        let step = count.checked_ilog2().unwrap_or(0) / 10;
        let step = if in_step(step) > 1024.0 { step + 1 } else { step };
        let prefix = ["", "K", "M", "G", "T", "P", "E"][step as usize];
        write!(f, "{:.3}{prefix}{}", in_step(step), if is_data { "B" } else { "" })
    }
}
