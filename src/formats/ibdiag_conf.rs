//! `ibdiag.conf`, the defaults of infiniband-diags. A fault never quotes the file, which may hold keys.

use std::{path::Path, time::Duration};

use super::{
    FileError, LineError,
    file::{assignment, content_lines},
    integer, read_text,
};
use crate::wire::{Key, PortNumber};

pub const DEFAULT_PATH: &str = "/etc/infiniband-diags/ibdiag.conf";
const LIMIT_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct IbdiagConf {
    pub adapter: Option<String>,
    pub port: Option<PortNumber>,
    pub timeout: Option<Duration>,
    pub m_key: Option<Key>,
    pub sa_key: Option<Key>,
    /// The numbers of the lines that set nothing known to infiniband-diags.
    pub unknown_lines: Vec<usize>,
}

pub fn read(path: &Path) -> Result<IbdiagConf, FileError> {
    parse(&read_text(path, LIMIT_BYTES)?).map_err(|error| error.in_file(path))
}

/// A port or timeout of 0 means the default, as in the standard tools.
pub fn parse(text: &str) -> Result<IbdiagConf, LineError> {
    let mut conf = IbdiagConf::default();
    for (number, line) in content_lines(text) {
        let fault = |fault: &str| LineError::new(number, fault);
        let (name, value) = assignment(line).ok_or_else(|| fault("expected name=value, or # before a comment"))?;
        match name.to_ascii_lowercase().as_str() {
            "ca" => conf.adapter = Some(value.to_owned()).filter(|name| !name.is_empty()),
            "port" => {
                let port = integer(value).and_then(|port| u8::try_from(port).ok());
                let port = port.ok_or_else(|| fault("Port must be a port number"))?;
                conf.port = (port != 0).then_some(PortNumber(port));
            }
            "timeout" => {
                let millis = integer(value).and_then(|millis| u32::try_from(millis).ok());
                let millis = millis.ok_or_else(|| fault("timeout must be a whole number of milliseconds"))?;
                conf.timeout = (millis != 0).then(|| Duration::from_millis(millis.into()));
            }
            "m_key" => conf.m_key = Some(Key::new(integer(value).ok_or_else(|| fault("m_key must be a number"))?)),
            "sa_key" => conf.sa_key = Some(Key::new(integer(value).ok_or_else(|| fault("sa_key must be a number"))?)),
            "mlx_epi" | "nd_format" => {}
            _ => conf.unknown_lines.push(number),
        }
    }
    Ok(conf)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn the_settings_are_read_as_people_type_them() {
        let text =
            "# site\r\nca = mlx5_1\r\nPort=2\r\nTIMEOUT=50 # ms\r\nm_key=0x1f\r\nsa_key=1\r\nMLX_EPI=false\r\nx=1";
        let expected = IbdiagConf {
            adapter: Some("mlx5_1".into()),
            port: Some(PortNumber(2)),
            timeout: Some(Duration::from_millis(50)),
            m_key: Some(Key::new(31)),
            sa_key: Some(Key::new(1)),
            unknown_lines: vec![8],
        };
        assert_eq!(parse(text), Ok(expected));
        assert_eq!(parse("Port=0\ntimeout=0\nCA="), Ok(IbdiagConf::default()));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_fault_never_quotes_a_key(start in "m_key |m_key=z|sa_key=z|Port=|timeout=|", secret in 1u64 << 32..) {
            let error = parse(&format!("\n{start}{secret:#x}")).unwrap_err();
            prop_assert!(error.line == 2 && !error.fault.contains(&format!("{secret:x}")), "{:?}", error);
        }
    }
}
