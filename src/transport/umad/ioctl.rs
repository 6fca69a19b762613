//! The two ways to register an agent. This is all of the program's `unsafe`.
#![allow(unsafe_code)]

use std::os::fd::{AsRawFd, BorrowedFd};

use super::HeaderForm;
use crate::wire::mad::Class;

/// `struct ib_user_mad_reg_req2`.
#[derive(Default)]
#[repr(C)]
pub struct LongRequest {
    id: u32,
    qp: u32,
    class: u8,
    class_version: u8,
    reserved: u16,
    flags: u32,
    methods: [u64; 2],
    oui: u32,
    rmpp_version: u8,
    padding: [u8; 3],
}

/// `struct ib_user_mad_reg_req`.
#[derive(Default)]
#[repr(C, packed(4))]
pub struct ShortRequest {
    id: u32,
    methods: [u64; 2],
    qp: u8,
    class: u8,
    class_version: u8,
    oui: [u8; 3],
    rmpp_version: u8,
    padding: u8,
}

// A request's size is part of its ioctl number.
const _: () = assert!(size_of::<LongRequest>() == 40 && size_of::<ShortRequest>() == 28);

const MAGIC: u8 = 0x1b;
nix::ioctl_readwrite!(register_agent, MAGIC, 1, ShortRequest);
nix::ioctl_readwrite!(register_agent2, MAGIC, 4, LongRequest);

/// Returns the agent's id. Bit `m` of `methods` asks for unsolicited MADs of method `m`.
pub fn register(device: BorrowedFd<'_>, form: HeaderForm, class: Class, methods: u128) -> nix::Result<u32> {
    let qp: u8 = if class.is_smp() { 0 } else { 1 };
    let methods = [methods as u64, (methods >> 64) as u64];
    // The kernel then joins the segments of an SA table for us.
    let rmpp_version = u8::from(class == Class::SA);
    let (class, class_version) = (class.0, class.version());
    match form {
        HeaderForm::Long => {
            let mut request =
                LongRequest { qp: qp.into(), class, class_version, methods, rmpp_version, ..Default::default() };
            // SAFETY: the kernel touches only `request`, which has the layout that this ioctl is defined with.
            unsafe { register_agent2(device.as_raw_fd(), &mut request) }?;
            Ok(request.id)
        }
        HeaderForm::Short => {
            let mut request = ShortRequest { qp, class, class_version, methods, rmpp_version, ..Default::default() };
            // SAFETY: as above.
            unsafe { register_agent(device.as_raw_fd(), &mut request) }?;
            Ok(request.id)
        }
    }
}
