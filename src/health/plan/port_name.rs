//! The ways in which plans write a port.

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PortName {
    Blank,
    /// `21`, `Port 21`.
    Number(u32),
    /// `1/5/2`, `Port 1/5/2`, `IB1/5/2`; `sw5p2` is `1/5/2`.
    Panel(String),
    /// In a director, `Blade 16_Port 2/20` is port 20 of the chip whose name ends in `L16/U2`.
    Chip {
        blade: u32,
        chip: u32,
        port: u32,
    },
    /// `mlx5_0`, `mlx5_0/1`, `HCA-1 port 2`, `gpu01 mlx5_0`; in lower case, and without the host.
    Adapter {
        name: String,
        port: Option<u32>,
    },
}

impl PortName {
    pub fn parse(node: &str, port: &str) -> Self {
        let text = port.to_ascii_lowercase();
        if text.is_empty() {
            return Self::Blank;
        }
        Self::of_switch(&text).unwrap_or_else(|| Self::of_host(&node.to_ascii_lowercase(), &text))
    }

    fn of_switch(text: &str) -> Option<Self> {
        let after = |word| Some(text.strip_prefix(word)?.trim_start_matches([' ', '_', '-']));
        if let Some(rest) = after("blade") {
            let (blade, rest) = rest.split_once("port")?;
            let (chip, port) = rest.split_once('/')?;
            let blade = number(blade.trim_end_matches([' ', '_']))?;
            return Some(Self::Chip { blade, chip: number(chip)?, port: number(port)? });
        }
        if let Some(rest) = after("sw") {
            let (cage, port) = rest.split_once('p')?;
            return Some(Self::Panel(format!("1/{}/{}", number(cage)?, number(port)?)));
        }
        // `ib0` and `ib0/1` are a host's.
        let in_mlnx_os = after("ib").filter(|label| label.starts_with("1/"));
        let text = after("port").or(in_mlnx_os).unwrap_or(text);
        if !text.contains('/') {
            return number(text).map(Self::Number);
        }
        let parts: Option<Vec<_>> = text.split('/').map(|part| Some(number(part)?.to_string())).collect();
        Some(Self::Panel(parts?.join("/")))
    }

    fn of_host(host: &str, text: &str) -> Self {
        let text = text.strip_prefix(host).and_then(|rest| rest.strip_prefix(' ')).unwrap_or(text);
        let numbered = ["/", ":", " port"].into_iter().find_map(|mark| {
            let (name, port) = text.rsplit_once(mark)?;
            Some((name, Some(number(port)?)))
        });
        let (name, port) = numbered.unwrap_or((text, None));
        Self::Adapter { name: name.trim().to_owned(), port }
    }
}

/// Some programs write a column of whole numbers as `21.0`.
fn number(text: &str) -> Option<u32> {
    let text = text.trim();
    let (whole, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
    if fraction.bytes().all(|digit| digit == b'0') { whole.parse().ok() } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_write_a_port_is_told_from_the_others() {
        let adapter = |name: &str, port| PortName::Adapter { name: name.into(), port };
        for (written, expected) in [
            (&["21", "Port 21", "port021", "21.0"][..], PortName::Number(21)),
            (&["1/5/2", "Port 1/05/2", "IB1/5/2", "sw5p2"], PortName::Panel("1/5/2".into())),
            (&["Blade 16_Port 2/20", "blade16 port 2/20"], PortName::Chip { blade: 16, chip: 2, port: 20 }),
            (&["mlx5_0", "GPU01 MLX5_0"], adapter("mlx5_0", None)),
            (&["HCA-1/2", "HCA-1:2", "gpu01 HCA-1 port 2"], adapter("hca-1", Some(2))),
            (&["ib0"], adapter("ib0", None)),
            (&["21.5"], adapter("21.5", None)),
        ] {
            written.iter().for_each(|port| assert_eq!(PortName::parse("gpu01", port), expected, "{port}"));
        }
    }
}
