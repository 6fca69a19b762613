//! Our requests and our decoding, against what mstlink sent and printed.

use fabrictop::wire::{
    mad::MAD_BYTES,
    vendor::{
        BitErrors, ChipPort, GeneralInfo, Limits, ModuleKind, ModulePage, PortAddress, PowerUnit, Troubleshooting,
        VendorGet,
    },
};

use crate::support::shared_sample;

const PAYLOAD_START: usize = 32;

fn payloads(text: &str, label: &str) -> Vec<Vec<u8>> {
    let payload = |hex: &str| {
        let byte = |pair| u8::from_str_radix(std::str::from_utf8(pair).unwrap(), 16).unwrap();
        hex.trim().as_bytes().chunks(2).map(byte).chain(std::iter::repeat(0)).take(MAD_BYTES - PAYLOAD_START).collect()
    };
    text.lines().filter_map(|line| line.strip_prefix(label)).map(payload).collect()
}

#[test]
#[ignore = "needs the shared samples"]
fn shared_sample_mstlink_sends_the_same_bytes_and_prints_the_same_values() {
    let text = std::fs::read_to_string(shared_sample("registers/mstlink.txt").unwrap()).unwrap();
    let port = PortAddress::Chip(ChipPort(3));
    let ours = [
        (VendorGet::Firmware, 0x17, 0),
        (VendorGet::Diagnosis(port), 0x51, 0x5031),
        (VendorGet::Module(port, PowerUnit::WholeDbm), 0x51, 0x5031),
        (VendorGet::Module(port, PowerUnit::Microwatts), 0x51, 0x5031),
        (VendorGet::BitErrors(port), 0x51, 0x5008),
    ];
    let (requests, answers) = (payloads(&text, "request "), payloads(&text, "answer "));
    assert_eq!(requests.len(), ours.len());
    for ((request, attribute, modifier), theirs) in ours.into_iter().zip(requests) {
        let mad = request.mad();
        assert_eq!(mad.bytes()[..4], [1, 0x0a, 1, 1]);
        assert_eq!(
            (mad.view().attribute().0, mad.view().modifier(), &mad.bytes()[PAYLOAD_START..]),
            (attribute, modifier, &theirs[..])
        );
    }

    let info = GeneralInfo::parse(&answers[0]).unwrap();
    assert_eq!((info.version.to_string().as_str(), info.psid.as_str()), ("27.2012.1010", "MT_0000000062"));
    assert_eq!((info.uptime.as_secs(), info.has_registers), (0x152a11, true));
    assert_eq!(
        Troubleshooting::parse(&answers[1]).unwrap(),
        Troubleshooting { status: 15, message: "Bad signal integrity".into() }
    );
    for (answer, received, sent, low) in
        [(&answers[2], [0.0, -3.0, -12.0, 1.0], 3.0, -7.0), (&answers[3], [0.0, -3.01, -12.01, 0.97], 3.01, -6.99)]
    {
        let module = ModulePage::parse(answer).unwrap();
        assert_eq!([&module.vendor, &module.part, &module.serial], ["NVIDIA", "MMA1T00-HS", "MT2300XX00001"]);
        assert_eq!(
            (module.kind, module.metres, module.firmware.as_deref()),
            (ModuleKind::Optical, Some(30.0), Some("46.120.16"))
        );
        assert_eq!((module.celsius, module.volts, module.lanes_in_use), (Some(58.5), Some(3.3034), 4));
        for (lane, received) in module.lanes.iter().zip(received) {
            assert_eq!([lane.rx_dbm, lane.tx_dbm, lane.bias_ma], [received, sent, 7.242].map(Some));
        }
        let limits = [module.limits.celsius, module.limits.rx_dbm, module.limits.tx_dbm];
        assert_eq!(limits, [(-5.0, 80.0), (-10.0, 5.0), (low, 5.0)].map(|(low, high)| Some(Limits { low, high })));
    }
    let BitErrors { rates, counts } = BitErrors::parse(&answers[4]).unwrap();
    assert_eq!([rates.raw, rates.effective, rates.symbol], [3e-6, 0.0, 0.0].map(Some));
    assert_eq!((counts.span.as_secs() / 60, counts.raw, counts.symbol), (10, 0x16e7_be43, 0));
}
