//! Where devices stand and what their cables are labelled. Only a cabling plan can say.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use crate::{
    fabric::{PortId, Text},
    wire::{Guid, PortNumber},
};

/// Displays as `rack B09, U38`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RackPosition {
    pub rack: Option<Text>,
    /// Without its `U`.
    pub unit: Option<Text>,
}

impl RackPosition {
    pub fn is_empty(&self) -> bool {
        self.rack.is_none() && self.unit.is_none()
    }
}

impl fmt::Display for RackPosition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.rack, &self.unit) {
            (Some(rack), Some(unit)) => write!(f, "rack {rack}, U{unit}"),
            (Some(rack), None) => write!(f, "rack {rack}"),
            (None, Some(unit)) => write!(f, "unit {unit}"),
            (None, None) => Ok(()),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    positions: BTreeMap<Guid, RackPosition>,
    cable_labels: BTreeMap<Guid, BTreeMap<PortNumber, Text>>,
}

impl Placement {
    /// What is known of the node already stands.
    pub fn place(&mut self, node: Guid, position: &RackPosition) {
        if !position.is_empty() {
            let known = self.positions.entry(node).or_default();
            known.rack = known.rack.take().or_else(|| position.rack.clone());
            known.unit = known.unit.take().or_else(|| position.unit.clone());
        }
    }

    pub fn label(&mut self, port: PortId, label: &Text) {
        self.cable_labels.entry(port.guid).or_default().entry(port.port).or_insert_with(|| label.clone());
    }

    pub fn position(&self, node: Guid) -> RackPosition {
        self.positions.get(&node).cloned().unwrap_or_default()
    }

    /// Of the cable that belongs in this port.
    pub fn cable_label(&self, port: PortId) -> Option<&Text> {
        self.cable_labels.get(&port.guid)?.get(&port.port)
    }

    pub fn cable_labels(&self) -> impl Iterator<Item = (PortId, &Text)> {
        let nodes = self.cable_labels.iter();
        nodes.flat_map(|(&guid, labels)| labels.iter().map(move |(&port, label)| (PortId { guid, port }, label)))
    }
}
