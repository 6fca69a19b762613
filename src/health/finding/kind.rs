//! The one table of the kinds of finding.

use serde::{Deserialize, Serialize};

use crate::{fabric::Severity, wire::Counter};

/// What a kind has in common with others. Code outside a kind's own rule asks for these, and names no kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trait {
    /// The finding rests on counters or traps, and outlasts its latest evidence by the quiet time.
    Counted,
    /// The finding rests on what the firmware says of a port, so only another reading of that closes it.
    ReadFromPort,
    /// The finding rests on what the firmware says of a switch's temperature and fans.
    ReadFromChassis,
    /// The finding rests on a port's totals, so only another reading of those closes it.
    ReadFromTotals,
    /// The finding rests on an adapter's PCIe link, which is therefore read. Only another reading of it closes the finding.
    ReadFromSlot,
    /// The finding compares the hosts that one run was asked about, so the next run does not carry it on.
    OfScope,
    /// The receiver at the finding's end may be slow, so its PCIe link is read.
    HeldUp,
    /// The P_Keys of the finding's ports may say why, and so are read.
    Refused,
    /// The finding comes from a comparison with a baseline or a plan.
    Compared,
    /// The finding's ends may be ports that only the baseline or the plan has.
    Misplaced,
    /// Only a discovery of the whole fabric can show that the finding has ended.
    Surveyed,
    /// A link or a node is off the fabric.
    Outage,
    /// A port carries nothing: it is down, not active or not there.
    PortOut,
    /// A link runs slower than it should.
    BelowRate,
    /// The finding misses a standby SM, until there is one again or it is forgotten.
    Standby,
    /// Something does not answer, perhaps only because a switch on the way does not.
    Silence,
    /// The firmware at the finding's ends may know more, and so is asked.
    Hardware,
    /// A link has gone down, and the firmware may have kept the reason.
    Dropped,
    /// The signal is bad, and light or bit errors may point at the part.
    BadSignal,
    /// An empty cage would be the whole explanation.
    Unplugged,
    /// It can slow a job without any error.
    Slowing,
    /// Errors may go unseen where it holds.
    Hiding,
    /// It bears on every host, whichever ends it names.
    FabricWide,
}

macro_rules! kinds {
    ($($kind:ident $severity:ident is [$($trait:ident),*] explains [$($symptom:ident),*]
        $(counted by [$($counter:ident),*])?;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[derive(strum::Display, strum::EnumCount, strum::EnumString, strum::IntoStaticStr)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        pub enum FindingKind {
            $($kind,)+
        }

        impl FindingKind {
            pub const ALL: [Self; <Self as strum::EnumCount>::COUNT] = [$(Self::$kind,)+];

            /// The severity of its findings, unless their rule says otherwise.
            pub const fn severity(self) -> Severity {
                match self {
                    $(Self::$kind => Severity::$severity,)+
                }
            }

            const fn traits(self) -> &'static [Trait] {
                match self {
                    $(Self::$kind => &[$(Trait::$trait),*],)+
                }
            }

            /// The kinds that follow from this one, and so get no finding of their own in the same place.
            pub const fn symptoms(self) -> &'static [Self] {
                match self {
                    $(Self::$kind => &[$(Self::$symptom),*],)+
                }
            }

            /// The kind that a counter raises when it passes a limit. A counter with no kind takes no limit.
            pub const fn of_counter(counter: Counter) -> Option<Self> {
                match counter {
                    $($($(Counter::$counter)|* => Some(Self::$kind),)?)+
                    _ => None,
                }
            }
        }
    };
}

// Findings of one severity are listed in this order. Files store a kind by its name, so a new row can go anywhere.
kinds! {
    NoSm         Critical is [Silence, FabricWide] explains [NotActive, NoStandby];
    SmConflict   Critical is [Surveyed, FabricWide] explains [NoStandby];
    Duplicate    Critical is [Surveyed] explains [NotActive, Unanswered, Missing];
    NodeLost     Warning  is [Outage]
        explains [LinkDown, Discards, Saturated, Congested, Unanswered, Missing, Uneven];
    BadLink      Critical is [Counted, Hardware, BadSignal]
        explains [LinkDown, Degraded, NotActive, Discards, Saturated, Congested, Missing, OldErrors, WeakLink]
        counted by [SymbolErrorCounter, LinkErrorRecoveryCounter, PortRcvErrors, LocalLinkIntegrityErrors,
            ExcessiveBufferOverrunErrors, PortLocalPhysicalErrors, PortMalformedPktErrors, PortBufferOverrunErrors,
            FECUncorrectableBlockCounter];
    Flapping     Critical is [Counted, Hardware, Dropped, BadSignal]
        explains [BadLink, LinkDown, NodeLost, Degraded, NotActive, Discards, Saturated, Congested, Unanswered, Missing,
            OldErrors, WeakLink]
        counted by [LinkDownedCounter];
    LinkDown     Warning  is [Outage, PortOut, Hardware, Dropped, Unplugged]
        explains [Discards, Saturated, Congested, Unanswered, Missing];
    SwitchHealth Warning  is [ReadFromChassis, Hardware] explains [];
    WeakLink     Warning  is [ReadFromPort, Hardware, BadSignal] explains [Saturated, OldErrors];
    Degraded     Warning  is [BelowRate, Hardware, Slowing] explains [Congested];
    Pcie         Warning  is [ReadFromSlot, Slowing] explains [];
    NotActive    Warning  is [PortOut] explains [Discards, Unanswered];
    Discards     Warning  is [Counted, Hardware] explains [Congested]
        counted by [PortXmitDiscards, PortRcvSwitchRelayErrors, VL15Dropped, QP1Dropped, PortDLIDMappingErrors,
            PortVLMappingErrors, PortLoopingErrors, PortInactiveDiscards, PortNeighborMTUDiscards,
            PortSwLifetimeLimitDiscards, PortSwHOQLifetimeLimitDiscards];
    Partition    Warning  is [OfScope, Slowing] explains [];
    KeyViolation Warning  is [Counted, Refused] explains []
        counted by [PortXmitConstraintErrors, PortRcvConstraintErrors];
    Mismatch     Warning  is [Slowing] explains [];
    NoStandby    Warning  is [Standby] explains [];
    Miswired     Warning  is [Compared, Misplaced] explains [Moved, Uneven, Added];
    Missing      Warning  is [Compared, Misplaced, PortOut, Hardware, Unplugged] explains [Uneven];
    Moved        Warning  is [Compared, Misplaced] explains [Uneven];
    Unanswered   Warning  is [Silence, Hiding] explains [NoSm];
    Saturated    Warning  is [ReadFromTotals, Hardware, Hiding] explains [OldErrors];
    OldErrors    Info     is [Hardware] explains [];
    Congested    Info     is [HeldUp, Slowing] explains [];
    Firmware     Info     is [] explains [];
    Rail         Info     is [Slowing] explains [];
    Uneven       Info     is [Surveyed, Slowing] explains [];
    Unplanned    Info     is [Compared] explains [Added];
    Added        Info     is [Compared] explains [];
}

impl FindingKind {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn is(self, what: Trait) -> bool {
        self.traits().contains(&what)
    }

    /// Whether a link with such a finding does more harm up than down.
    pub fn calls_for_disabling(self, severity: Severity) -> bool {
        self == Self::Flapping || self == Self::BadLink && severity == Severity::Critical
    }

    pub fn compares_cabling(self) -> bool {
        self.is(Trait::Misplaced)
    }

    /// The kind at whose place in the table a finding is listed. A host that is off is routine, so it ranks with the
    /// links that are down, after a cable that is going bad.
    pub fn listed_with(self, severity: Severity) -> Self {
        if self == Self::NodeLost && severity < Severity::Critical { Self::LinkDown } else { self }
    }
}
