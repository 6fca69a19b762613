//! Each node's performance management agent.

use super::{PKEYS, Quirks, World};
use crate::{
    fabric::{Node, PortIndex},
    sim::{Agent, Copies, counters::Change},
    wire::{
        Address, Counter, Mad, Outgoing, PortNumber,
        mad::{MadView, Method, Status},
        pma::{self, Block, ClassPortInfo, FecLayout, PmaCapabilities, Redirect},
    },
};

const FULL_MEMBER: u16 = 0xffff;
const TICK: u8 = 7;
const REDIRECT_QP: u32 = 0x51;
const REDIRECT_QKEY: u32 = 0x8001_0051;

impl Agent {
    fn capabilities(self, node: &Node) -> PmaCapabilities {
        use PmaCapabilities as Bit;
        let sum = if node.is_switch() { Bit::ALL_PORT_SELECT } else { 0 };
        let mask = match self {
            Self::Modern => sum | Bit::EXTENDED | Bit::XMIT_WAIT | Bit::RS_FEC | Bit::QP1_DROPPED,
            Self::Ibsim => sum | Bit::EXTENDED | Bit::XMIT_WAIT,
            Self::Mlx5 => Bit::EXTENDED | Bit::XMIT_WAIT,
            Self::Narrow => 0,
        };
        PmaCapabilities { mask, wide_errors: self == Self::Modern }
    }

    fn has(self, block: Block) -> bool {
        match self {
            Self::Modern | Self::Ibsim => true,
            Self::Mlx5 => matches!(block, Block::Counters | Block::Extended),
            Self::Narrow => block == Block::Counters,
        }
    }
}

impl World {
    /// `addressed` is the port whose LID was used.
    pub fn answer_pma(&mut self, addressed: PortIndex, datagram: &Outgoing, quirks: &Quirks) -> Option<Mad> {
        let (to, request) = (datagram.to, datagram.mad.view());
        let redirected = quirks.redirects && (to.qp, to.qkey) == (REDIRECT_QP, REDIRECT_QKEY);
        let heard = redirected || (to.qp, to.qkey) == (1, Address::GENERAL_QKEY);
        if !heard || to.sl != quirks.sl || PKEYS.get(usize::from(to.pkey_index)) != Some(&FULL_MEMBER) {
            return None;
        }
        if quirks.redirects && (quirks.redirects_endlessly || !redirected) {
            let redirect = Redirect { lid: to.lid, qp: REDIRECT_QP, qkey: REDIRECT_QKEY, sl: to.sl, pkey: FULL_MEMBER };
            let mut answer = request.response(Status::REDIRECT);
            ClassPortInfo { redirect, ..ClassPortInfo::default() }.emit(answer.payload_mut());
            return Some(answer);
        }
        if self.delivery.happens(quirks.busy_share) {
            return Some(request.response(Status::BUSY));
        }

        let agent = self.devices[self.topology[addressed].node.get()].agent;
        let mut answer = request.response(Status::OK);
        match self.fill_pma(addressed, agent, request, answer.payload_mut()) {
            Ok(()) => Some(answer),
            Err(Status::UNSUPPORTED) if agent == Agent::Ibsim => None,
            Err(status) => Some(request.response(status)),
        }
    }

    fn fill_pma(
        &mut self,
        addressed: PortIndex,
        agent: Agent,
        request: MadView<'_>,
        out: &mut [u8],
    ) -> Result<(), Status> {
        let node = self.topology.node_of(addressed);
        let capabilities = agent.capabilities(node);
        let is_get = request.method() == Method::GET;
        if request.attribute() == pma::CLASS_PORT_INFO && is_get {
            ClassPortInfo { capabilities, ..ClassPortInfo::default() }.emit(out);
            return Ok(());
        }

        let number = pma::selected_port(request.payload());
        let every_port = number == PortNumber::ALL && capabilities.has(PmaCapabilities::ALL_PORT_SELECT);
        let has_counters = number != PortNumber::MANAGEMENT || node.enhanced_port_zero;
        let one_port = if has_counters { node.port(number) } else { None };
        let ports = node.slots().take(if every_port { usize::MAX } else { 0 }).chain(one_port);
        if !every_port && one_port.is_none() {
            return Err(Status::INVALID_FIELD);
        }

        let block = match (Block::of(request.attribute()).filter(|&block| agent.has(block)), agent, one_port) {
            (Some(block), ..) if is_get || request.method() == Method::SET => block,
            (None, Agent::Mlx5, _) if is_get => Block::Counters,
            (None, Agent::Modern, Some(_)) if is_get && request.attribute() == pma::SAMPLES_CONTROL => {
                pma::emit_tick(TICK, out);
                return Ok(());
            }
            (None, Agent::Modern, Some(port)) if is_get && request.attribute() == pma::EXTENDED_SPEEDS_COUNTERS => {
                let layout = FecLayout::of(self.fec_mode(port), capabilities).ok_or(Status::UNSUPPORTED)?;
                let sample = self.counters.sample(&self.topology, port, self.now);
                layout.emit(out, |counter| sample.get(counter, Copies::Narrow));
                return Ok(());
            }
            _ => return Err(Status::UNSUPPORTED),
        };
        let copies = if block == Block::Extended { Copies::Wide } else { Copies::Narrow };
        let offered = capabilities.offered(block);
        let mut totals = [0u64; Counter::COUNT];
        for port in ports {
            if !is_get {
                let selected = block.selected(request.payload()) & offered;
                let twinned = capabilities.offered(Block::Extended);
                self.change_counters(port, selected & twinned, copies, Change::Set(0));
                self.change_counters(port, selected - twinned, Copies::Both, Change::Set(0));
            }
            let sample = self.counters.sample(&self.topology, port, self.now);
            for counter in offered.iter() {
                totals[counter as usize] = totals[counter as usize].saturating_add(sample.get(counter, copies));
            }
        }
        // The answer starts as a copy of the request, whose counters are all 0.
        let moved = offered.iter().filter(|&counter| totals[counter as usize] != 0).collect();
        block.emit(out, moved, |counter| totals[counter as usize]);
        Ok(())
    }
}
