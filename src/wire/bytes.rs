//! Big-endian fields, placed by bit offset and width as the specification lists them.

/// One field of at most 64 bits that spans at most 8 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Field {
    first_bit: usize,
    bits: usize,
}

impl Field {
    /// A field of `bits` bits that starts at byte `offset`.
    pub const fn at(offset: usize, bits: usize) -> Self {
        Self { first_bit: offset * 8, bits }
    }

    /// Bits `high` down to `low` of the byte at `offset`.
    pub const fn bits(offset: usize, high: usize, low: usize) -> Self {
        Self { first_bit: offset * 8 + 7 - high, bits: high - low + 1 }
    }

    pub const fn max(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    /// The offset of the first byte after the field.
    pub const fn end(self) -> usize {
        (self.first_bit + self.bits).div_ceil(8)
    }

    const fn shift(self) -> usize {
        self.end() * 8 - self.first_bit - self.bits
    }

    fn word(self, bytes: &[u8]) -> u64 {
        let (start, end) = (self.first_bit / 8, self.end());
        // One load of a fixed size where there is room: a sweep reads many fields of each answer.
        match bytes.get(start..).and_then(<[u8]>::first_chunk) {
            Some(&eight) => u64::from_be_bytes(eight) >> (64 - 8 * (end - start)),
            None => bytes.get(start..end).unwrap_or_default().iter().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        }
    }

    /// Reads as 0 past the end of `bytes`; callers check an attribute's length once.
    pub fn get(self, bytes: &[u8]) -> u64 {
        self.word(bytes) >> self.shift() & self.max()
    }

    pub fn u8(self, bytes: &[u8]) -> u8 {
        self.get(bytes) as u8
    }

    pub fn u16(self, bytes: &[u8]) -> u16 {
        self.get(bytes) as u16
    }

    pub fn u32(self, bytes: &[u8]) -> u32 {
        self.get(bytes) as u32
    }

    pub fn flag(self, bytes: &[u8]) -> bool {
        self.get(bytes) != 0
    }

    #[inline]
    pub fn set(self, bytes: &mut [u8], value: impl Into<u64>) {
        let kept = self.word(bytes) & !(self.max() << self.shift());
        let word = (kept | (value.into() & self.max()) << self.shift()).to_be_bytes();
        if let Some(span) = bytes.get_mut(self.first_bit / 8..self.end()) {
            span.copy_from_slice(&word[8 - span.len()..]);
        }
    }
}

/// A 128-bit GID at a byte offset.
#[derive(Clone, Copy)]
pub(super) struct GidField(pub usize);

impl GidField {
    pub fn get(self, bytes: &[u8]) -> super::Gid {
        let half = |offset| Field::at(offset, 64).get(bytes);
        super::Gid { prefix: half(self.0), guid: super::Guid(half(self.0 + 8)) }
    }

    pub fn set(self, bytes: &mut [u8], gid: super::Gid) {
        Field::at(self.0, 64).set(bytes, gid.prefix);
        Field::at(self.0 + 8, 64).set(bytes, gid.guid.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_leave_their_neighbours_alone() {
        let mut bytes = [0xff; 4];
        Field::bits(1, 6, 5).set(&mut bytes, 1u8);
        Field::at(2, 16).set(&mut bytes, 0x1234u16);
        assert_eq!(bytes, [0xff, 0xbf, 0x12, 0x34]);
        assert_eq!(Field::bits(1, 6, 5).get(&bytes), 1);
        assert_eq!(Field::at(3, 16).get(&bytes), 0);
    }

    #[test]
    fn a_field_reads_the_same_however_many_bytes_follow_it() {
        let bytes: Vec<u8> = (0xa1..=0xb0).collect();
        let cases =
            [(Field::bits(1, 6, 1), 0x11), (Field::at(2, 24), 0x00a3_a4a5), (Field::at(1, 64), 0xa2a3_a4a5_a6a7_a8a9)];
        for (field, value) in cases {
            for length in 0..=bytes.len() {
                assert_eq!(field.get(&bytes[..length]), if length < field.end() { 0 } else { value });
            }
        }
    }
}
