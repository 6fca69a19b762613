//! Subnet administration: path records, the list of subnet managers, and the subscription to notices.

use super::{
    Gid, Lid, Mad,
    bytes::{Field, GidField},
    mad::{Attribute, Class, MadView, Method, Status, WireError, require},
    notice::Notice,
};

pub const NOTICE: Attribute = Attribute(0x0002);
pub const INFORM_INFO: Attribute = Attribute(0x0003);
pub const SM_INFO_RECORD: Attribute = Attribute(0x0018);
pub const PATH_RECORD: Attribute = Attribute(0x0035);

/// The distance between a table's records, in units of 8 bytes.
const STRIDE: Field = Field::at(44, 16);
const COMPONENT_MASK: Field = Field::at(48, 64);

/// Asks the SA for its ClassPortInfo, which shows that it is alive.
pub fn ping() -> Mad {
    Mad::new(Class::SA, Method::GET, super::pma::CLASS_PORT_INFO)
}

/// The whole records of a table, however much of it arrived.
fn records(table: MadView<'_>, least_bytes: usize) -> impl Iterator<Item = &[u8]> {
    let stride = usize::from(STRIDE.u16(table.bytes())) * 8;
    let records = if stride < least_bytes { &[] } else { table.payload() };
    records.chunks_exact(stride.max(least_bytes))
}

/// The start of the answer to `request`, to which records of this size are appended.
fn empty_table(request: MadView<'_>, record_bytes: usize) -> Vec<u8> {
    let mut table = request.response(Status::OK).bytes()[..COMPONENT_MASK.end()].to_vec();
    STRIDE.set(&mut table, record_bytes as u64 / 8);
    table
}

/// A subnet manager that the master knows of, itself included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SmInfoRecord {
    pub lid: Lid,
}

impl SmInfoRecord {
    const BYTES: usize = 32;
    const LID: Field = Field::at(0, 16);

    pub fn query() -> Mad {
        Mad::new(Class::SA, Method::GET_TABLE, SM_INFO_RECORD)
    }

    pub fn parse_table(table: MadView<'_>) -> impl Iterator<Item = Self> {
        let lids = records(table, Self::BYTES).map(|record| Lid(Self::LID.u16(record)));
        lids.take_while(|lid| lid.is_unicast()).map(|lid| Self { lid })
    }

    pub fn emit_table(request: MadView<'_>, records: impl Iterator<Item = Self>) -> Vec<u8> {
        let mut table = empty_table(request, Self::BYTES);
        for manager in records {
            let mut record = [0; Self::BYTES];
            Self::LID.set(&mut record, manager.lid.0);
            table.extend(record);
        }
        table
    }
}

/// The service level on which a LID is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PathRecord {
    pub lid: Lid,
    pub sl: u8,
}

impl PathRecord {
    const BYTES: usize = 64;
    const DESTINATION_GID: GidField = GidField(8);
    const SOURCE_GID: GidField = GidField(24);
    const LID: Field = Field::at(40, 16);
    const REVERSIBLE: Field = Field::bits(49, 7, 7);
    const PATHS: Field = Field::bits(49, 6, 0);
    const SL: Field = Field::bits(53, 3, 0);
    const BY_SOURCE_REVERSIBLE_AND_COUNT: u64 = 0x1808;
    const BY_DESTINATION_GID: u64 = 0x4;
    const BY_LID: u64 = 0x10;

    /// Asks for one reversible path from `source` to every port, or `only` to one.
    pub fn query(source: Gid, only: Option<Lid>) -> Mad {
        let mut mad = Mad::new(Class::SA, Method::GET_TABLE, PATH_RECORD);
        COMPONENT_MASK.set(&mut mad.0, Self::BY_SOURCE_REVERSIBLE_AND_COUNT | only.map_or(0, |_| Self::BY_LID));
        Self::LID.set(mad.payload_mut(), only.unwrap_or_default().0);
        Self::SOURCE_GID.set(mad.payload_mut(), source);
        Self::REVERSIBLE.set(mad.payload_mut(), true);
        Self::PATHS.set(mad.payload_mut(), 1u8);
        mad
    }

    /// Asks for one reversible path to the port with this GID.
    pub fn query_to(source: Gid, destination: Gid) -> Mad {
        let mut mad = Self::query(source, None);
        COMPONENT_MASK.set(&mut mad.0, Self::BY_SOURCE_REVERSIBLE_AND_COUNT | Self::BY_DESTINATION_GID);
        Self::DESTINATION_GID.set(mad.payload_mut(), destination);
        mad
    }

    pub fn parse_table(table: MadView<'_>) -> impl Iterator<Item = Self> {
        records(table, Self::BYTES).map(|record| Self { lid: Lid(Self::LID.u16(record)), sl: Self::SL.u8(record) })
    }

    /// The answer to `request` out of all `records`, as the kernel hands it over once reassembled.
    pub fn emit_table(request: MadView<'_>, records: impl Iterator<Item = Self>) -> Vec<u8> {
        let mut table = empty_table(request, Self::BYTES);
        let wants_all = COMPONENT_MASK.get(request.bytes()) & Self::BY_LID == 0;
        for path in records.filter(|path| wants_all || path.lid.0 == Self::LID.u16(request.payload())) {
            let mut record = [0; Self::BYTES];
            Self::LID.set(&mut record, path.lid.0);
            Self::SL.set(&mut record, path.sl);
            table.extend(record);
        }
        table
    }
}

/// A wildcard subscription. One generic and one vendor wildcard cover everything without overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InformInfo {
    pub generic: bool,
    pub subscribe: bool,
}

impl InformInfo {
    const FIRST_LID: Field = Field::at(16, 16);
    const GENERIC: Field = Field::at(22, 8);
    const SUBSCRIBE: Field = Field::at(23, 8);
    const TYPE: Field = Field::at(24, 16);
    const TRAP: Field = Field::at(26, 16);
    const QP: Field = Field::at(28, 24);
    const RESPONSE_TIME: Field = Field::bits(31, 4, 0);
    const PRODUCER: Field = Field::at(33, 24);
    /// 4.096 µs × 2^18, about a second.
    const ONE_SECOND: u8 = 18;

    pub fn set(self) -> Mad {
        let mut mad = Mad::new(Class::SA, Method::SET, INFORM_INFO);
        let payload = mad.payload_mut();
        for wildcard in [Self::FIRST_LID, Self::TYPE, Self::TRAP, Self::PRODUCER] {
            wildcard.set(payload, u64::MAX);
        }
        Self::GENERIC.set(payload, self.generic);
        Self::SUBSCRIBE.set(payload, self.subscribe);
        // OpenSM stores the sender's QP, and finds the record to remove only by it.
        Self::QP.set(payload, 1u8);
        Self::RESPONSE_TIME.set(payload, Self::ONE_SECOND);
        mad
    }

    pub fn parse(payload: &[u8]) -> Result<Self, WireError> {
        require("InformInfo", payload, Self::PRODUCER.end())?;
        Ok(Self { generic: Self::GENERIC.flag(payload), subscribe: Self::SUBSCRIBE.flag(payload) })
    }
}

/// A Report, as the SA sends it to a subscriber.
pub fn report(notice: &Notice, transaction: u64) -> Mad {
    let mut mad = Mad::new(Class::SA, Method::REPORT, NOTICE);
    mad.set_transaction(transaction);
    notice.emit(mad.payload_mut());
    mad
}
