//! Sharing the Overview's rows out among its bands.

/// The rows that a band asks for. It gets `least` or more, or is left out.
#[derive(Clone, Copy)]
pub struct Claim {
    pub least: usize,
    pub most: usize,
}

/// Each claim in turn gets its least; the rest is then shared evenly. `first` is served before all others.
pub fn share(claims: &[Claim], first: Option<usize>, mut room: usize) -> Vec<usize> {
    let mut given = vec![0; claims.len()];
    for band in first.into_iter().chain(0..claims.len()) {
        if given[band] == 0 && claims[band].least <= room {
            given[band] = claims[band].least;
            room -= given[band];
        }
    }
    while room > 0 {
        let wanting = (0..claims.len()).filter(|&band| given[band] > 0 && given[band] < claims[band].most);
        let Some(smallest) = wanting.min_by_key(|&band| given[band]) else { break };
        given[smallest] += 1;
        room -= 1;
    }
    given
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_band_that_does_not_fit_is_left_out_unless_it_has_the_cursor() {
        let claims = [(3, 4), (5, 9), (3, 20)].map(|(least, most)| Claim { least, most });
        assert_eq!(share(&claims, None, 10), [4, 6, 0]);
        assert_eq!(share(&claims, Some(2), 10), [4, 0, 6]);
    }
}
