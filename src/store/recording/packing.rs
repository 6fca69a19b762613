//! Compressed blobs. Each carries a checksum, so damage is an error and never a wrong number.

use std::{
    io::{Read, Write},
    time::Duration,
};

use serde::{Serialize, de::DeserializeOwned};

use super::{RecordingError, Result};
use crate::{
    fabric::Moment,
    formats::{HARMLESS_BYTES, Inflated, most_unpacked},
};

/// Traffic is mostly noise, on which higher levels only take longer.
const LEVEL: i32 = 1;
/// How far back zstd looks for a match at that level, and the most that it decodes unasked.
const USUAL_WINDOW_LOG: u32 = 19;
const LARGEST_WINDOW_LOG: u32 = 27;
/// Ten times the largest blob of a fabric of 200,000 ports.
const UNPACKED_LIMIT: u64 = 512 << 20;

/// What `bytes` has in common with `earlier` takes almost no room.
pub fn compress(bytes: &[u8], earlier: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = zstd::Encoder::with_ref_prefix(Vec::new(), LEVEL, earlier)?;
    let reach = (earlier.len() + bytes.len()).next_power_of_two().ilog2();
    if !earlier.is_empty() && reach > USUAL_WINDOW_LOG {
        // Thousands of findings, as when a spine fails, must not be stored anew in every frame.
        encoder.window_log(reach.min(LARGEST_WINDOW_LOG))?;
        encoder.long_distance_matching(true)?;
    }
    encoder.include_checksum(true)?;
    encoder.set_pledged_src_size(Some(bytes.len() as u64))?;
    encoder.write_all(bytes)?;
    Ok(encoder.finish()?)
}

pub fn decompress(blob: &[u8], earlier: &[u8]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let decoder = zstd::Decoder::with_ref_prefix(blob, earlier)?;
    // What a blob shares with `earlier` takes no room in it.
    let most = most_unpacked(blob.len() as u64) + (earlier.len() as u64).saturating_sub(HARMLESS_BYTES);
    // The checksum comes last, so a blob that was cut at the limit has not been checked.
    let size = decoder.take(most.min(UNPACKED_LIMIT) + 1).read_to_end(&mut bytes).map_err(RecordingError::damaged)?;
    if size as u64 > UNPACKED_LIMIT {
        let limit = UNPACKED_LIMIT >> 20;
        return Err(RecordingError::damaged(format_args!("a frame is larger than the limit of {limit} MiB")));
    }
    if size as u64 > most {
        return Err(RecordingError::damaged(Inflated));
    }
    Ok(bytes)
}

/// The layout follows the type field by field, so only this module's own stored types may come here.
pub fn pack(value: &impl Serialize) -> Result<Vec<u8>> {
    compress(&postcard::to_stdvec(value).map_err(RecordingError::damaged)?, &[])
}

pub fn unpack<T: DeserializeOwned>(blob: &[u8]) -> Result<T> {
    postcard::from_bytes(&decompress(blob, &[])?).map_err(RecordingError::damaged)
}

/// A moment as every blob stores it.
pub fn nanoseconds(moment: Moment) -> u64 {
    moment.since(Moment::START).as_nanos() as u64
}

pub fn moment(nanoseconds: u64) -> Moment {
    Moment::START + Duration::from_nanos(nanoseconds)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blob_past_the_limit_is_refused_rather_than_cut() {
        let blob = compress(&vec![0; 1 << 20], &[]).unwrap().repeat(513);
        assert!(decompress(&blob, &[]).is_err_and(|fault| fault.to_string().contains("limit of 32 MiB")));
    }

    #[test]
    fn a_small_change_to_a_large_text_takes_little_room() {
        let mut random = fastrand::Rng::with_seed(8);
        let earlier: Vec<u8> = (0..2 << 20).map(|_| random.u8(..)).collect();
        let later = [&earlier[..1000], b"one more finding", &earlier[1000..]].concat();
        let blob = compress(&later, &earlier).unwrap();
        assert!(blob.len() < 2000, "{}", blob.len());
        assert!(decompress(&blob, &earlier).unwrap() == later);
    }
}
