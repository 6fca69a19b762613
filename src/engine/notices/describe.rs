//! A notice in words, with names in place of LIDs and GIDs.

use jiff::Timestamp;

use crate::{
    fabric::{Event, EventKind, PortIndex, Severity, Subject, Text, Topology, TrapEvent, Via},
    wire::{
        Lid, PortNumber,
        notice::{Details, Notice, NoticeKind, Refusal},
        trap::{self, TrapNumber},
    },
};

/// The LID of the device that a notice is about. For traps 64 to 67 that is not the issuer, which is the SM.
pub fn subject_lid(notice: &Notice) -> Option<Lid> {
    match notice.details {
        Details::Switch(lid)
        | Details::Port { lid, .. }
        | Details::Changed { lid, .. }
        | Details::SystemGuid { lid, .. } => Some(lid).filter(|lid| lid.is_unicast()).or(notice.issuer_lid),
        Details::PortGid(_) | Details::Group(_) => None,
        Details::None | Details::BadMKey { .. } | Details::Refused(_) => notice.issuer_lid,
    }
}

fn named_port(notice: &Notice) -> Option<PortNumber> {
    match notice.details {
        Details::Port { port, .. } | Details::Refused(Refusal { filter: Some((_, port)), .. }) => Some(port),
        _ => None,
    }
}

pub fn subject_port(topology: &Topology, notice: &Notice) -> Option<PortIndex> {
    let holder = match notice.details {
        Details::PortGid(gid) => topology.port_with_guid(gid.guid),
        _ => topology.port_with_lid(subject_lid(notice)?),
    }?;
    Some(named_port(notice).and_then(|number| topology.node_of(holder).port(number)).unwrap_or(holder))
}

pub fn event(topology: &Topology, notice: &Notice, via: Via, time: Timestamp) -> Event {
    let port = subject_port(topology, notice);
    let subject = port.map(|port| {
        if topology[port].number == PortNumber::MANAGEMENT {
            Subject::holder(topology, port)
        } else {
            Subject::port(topology, port)
        }
    });
    let place = match (port, notice.details) {
        (Some(port), _) => place(topology, port),
        (None, Details::PortGid(gid) | Details::Group(gid)) => gid.to_string(),
        (None, _) => {
            let device = subject_lid(notice).map_or("an unknown device".to_owned(), |lid| format!("LID {lid}"));
            named_port(notice).map_or(device.clone(), |number| format!("{device} port {number}"))
        }
    };
    let (title, producer) = match notice.kind {
        NoticeKind::Generic { trap, producer } if trap.known().is_some() => (trap.name().to_owned(), producer),
        NoticeKind::Generic { trap, producer } => (format!("Unknown trap {trap}"), producer),
        NoticeKind::Vendor { vendor_id, device_id } => {
            (format!("Vendor notice (vendor {vendor_id:#x}, device {device_id:#x})"), None)
        }
    };
    let details = details(topology, notice.details);
    let brief: Vec<_> = details.iter().take(2).map(|(label, value)| format!("{label} {value}")).collect();
    let text =
        if brief.is_empty() { format!("{title}: {place}") } else { format!("{title}: {place} ({})", brief.join(", ")) };

    let heading = [
        ("trap", notice.trap().map(|trap| format!("{trap} {}", trap.name()))),
        ("about", Some(place)),
        ("type", notice.notice_type.map(|code| trap::type_name(code).to_owned())),
        ("producer", producer.map(|code| trap::producer_name(code).to_owned())),
        ("issuer", notice.issuer_lid.map(|lid| at_lid(topology, lid))),
    ];
    let heading = heading.into_iter().filter_map(|(label, value)| Some((label, value?)));
    let fields = heading.chain(details).map(|(label, value)| (Text::from(label), value.into())).collect();
    let sender = match notice.details {
        Details::BadMKey { sender, .. } | Details::Refused(Refusal { source: sender, .. }) => {
            topology.port_with_lid(sender)
        }
        _ => None,
    };
    let trap = TrapEvent {
        trap: notice.trap(),
        via,
        notice_type: notice.notice_type,
        producer,
        issuer_lid: notice.issuer_lid,
        sender: sender.map(|port| Subject::holder(topology, port)),
        fields,
    };
    Event::new(time, severity(notice), EventKind::Trap(Box::new(trap)), subject, text)
}

fn severity(notice: &Notice) -> Severity {
    match notice.trap() {
        Some(TrapNumber(129 | 130)) => Severity::Critical,
        Some(TrapNumber(65 | 68 | 128 | 131 | 256..=259)) => Severity::Warning,
        Some(trap) if trap.known().is_some() => Severity::Info,
        // By the notice's own type: fatal, then urgent and security.
        _ => match notice.notice_type {
            Some(0) => Severity::Critical,
            Some(1 | 2) => Severity::Warning,
            _ => Severity::Info,
        },
    }
}

fn place(topology: &Topology, port: PortIndex) -> String {
    if topology[port].number == PortNumber::MANAGEMENT {
        topology.node_of(port).title().to_string()
    } else {
        topology.port_title(port)
    }
}

fn at_lid(topology: &Topology, lid: Lid) -> String {
    topology.port_with_lid(lid).map_or_else(|| format!("LID {lid}"), |port| topology.node_of(port).title().to_string())
}

/// The most telling first.
fn details(topology: &Topology, details: Details) -> Vec<(&'static str, String)> {
    match details {
        Details::None | Details::PortGid(_) | Details::Group(_) | Details::Switch(_) | Details::Port { .. } => {
            Vec::new()
        }
        Details::Changed { capabilities, changes, .. } => {
            let changed = trap::change_names(changes).collect::<Vec<_>>().join(" and ");
            let changed = (!changed.is_empty()).then_some(("new", changed));
            changed.into_iter().chain([("CapabilityMask", format!("{capabilities:#010x}"))]).collect()
        }
        Details::SystemGuid { guid, .. } => vec![("now", guid.to_string())],
        Details::BadMKey { sender, method, attribute, modifier } => {
            let from = if sender.is_unicast() { at_lid(topology, sender) } else { "a directed route".to_owned() };
            vec![
                ("from", from),
                ("attribute", format!("{attribute:#06x}")),
                ("method", format!("{method:#04x}")),
                ("modifier", modifier.to_string()),
            ]
        }
        Details::Refused(refusal) => vec![
            ("from", at_lid(topology, refusal.source)),
            ("with", format!("{:#x}", refusal.key)),
            ("to", at_lid(topology, refusal.destination)),
            ("SL", refusal.sl.to_string()),
            ("source QP", format!("{:#x}", refusal.source_qp)),
            ("destination QP", format!("{:#x}", refusal.destination_qp)),
        ],
    }
}
