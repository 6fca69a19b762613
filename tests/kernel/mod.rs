//! The transport on the real `ib_umad` driver: a QEMU guest with Debian's kernel and a soft-RoCE port.
//!
//! The test copies its own binary into the guest, where it runs [`guest::check_everything`].

mod guest;

use std::{
    env, fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use crate::support::{PATIENCE, Process, run, tool, tool_path, unpacked, with_unpacked_libraries};
use tempfile::TempDir;

/// In the order of loading.
const MODULES: [&str; 8] = [
    "crypto/crc32_generic",
    "drivers/net/dummy",
    "drivers/infiniband/core/ib_core",
    "drivers/infiniband/core/ib_umad",
    "net/ipv4/udp_tunnel",
    "net/ipv6/ip6_udp_tunnel",
    "drivers/infiniband/core/ib_uverbs",
    "drivers/infiniband/sw/rxe/rdma_rxe",
];

const INIT: &str = "#!/bin/busybox sh
/bin/busybox mkdir -p /proc /sys /dev /tmp
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t devtmpfs dev /dev
for module in /modules/*; do insmod $module; done
echo 0 > /proc/sys/net/ipv6/conf/dummy0/accept_dad
ip link set lo up
PATH=/bin HOME=/tmp FABRICTOP_INSIDE_GUEST=1 /bin/test-binary --ignored --exact --nocapture kernel::the_real_driver
echo guest status $?
poweroff -f
";

#[test]
#[ignore = "needs QEMU and Debian's kernel"]
fn the_real_driver() {
    if env::var_os("FABRICTOP_INSIDE_GUEST").is_some() {
        return guest::check_everything();
    }
    let versions = fs::read_dir(unpacked().join("lib/modules")).expect("no kernel; tests/unpack-tools fetches it");
    let version = versions.map(|entry| entry.unwrap().file_name().into_string().unwrap()).max().unwrap();
    let folder = TempDir::new().unwrap();
    let initramfs = pack_initramfs(folder.path(), &version);

    let mut qemu = tool("qemu-system-x86_64");
    for firmware in ["usr/share/qemu", "usr/share/seabios"] {
        qemu.arg("-L").arg(unpacked().join(firmware));
    }
    qemu.args(["-nodefaults", "-nic", "none", "-display", "none", "-serial", "stdio", "-no-reboot", "-m", "1024"]);
    qemu.args(["-append", "console=ttyS0 quiet panic=-1 mitigations=off no_timer_check", "-initrd"]).arg(initramfs);
    let mut qemu = Process::start(qemu.arg("-kernel").arg(unpacked().join(format!("boot/vmlinuz-{version}"))));
    // Without KVM, the guest needs half a minute of a processor that the other tests want too.
    qemu.patience = 5 * PATIENCE;
    let console = qemu.wait().success();
    assert!(console.contains(guest::ALL_CHECKED) && console.contains("guest status 0"), "{console}");
}

fn pack_initramfs(folder: &Path, version: &str) -> PathBuf {
    let root = folder.join("root");
    let copy = |from: &Path, to: &str| {
        let to = root.join(to.trim_start_matches('/'));
        fs::create_dir_all(to.parent().unwrap()).unwrap();
        fs::copy(from, to).unwrap_or_else(|error| panic!("{}: {error}", from.display()));
    };
    copy(&unpacked().join("bin/busybox"), "bin/busybox");
    for (order, module) in MODULES.iter().enumerate() {
        copy(&unpacked().join(format!("lib/modules/{version}/kernel/{module}.ko")), &format!("modules/{order}.ko"));
    }
    let fabrictop = PathBuf::from(env!("CARGO_BIN_EXE_fabrictop"));
    for (program, name) in
        [(env::current_exe().unwrap(), "test-binary"), (fabrictop, "fabrictop"), (tool_path("rdma"), "rdma")]
    {
        // Symbols would double what the guest has to unpack.
        run(Command::new("strip").arg(&program).arg("-o").arg(root.join("bin").join(name))).success();
        let libraries = run(with_unpacked_libraries(Path::new("ldd")).arg(program)).success();
        for library in libraries.split_whitespace().filter(|word| word.starts_with('/')) {
            let library = Path::new(library);
            copy(library, library.strip_prefix(unpacked()).unwrap_or(library).to_str().unwrap());
        }
    }
    fs::write(root.join("init"), INIT).unwrap();
    fs::set_permissions(root.join("init"), fs::Permissions::from_mode(0o755)).unwrap();
    let pack = "find . | bin/busybox cpio -o -H newc -R 0:0 > ../initramfs";
    run(tool("busybox").args(["sh", "-c", pack]).current_dir(root)).success();
    folder.join("initramfs")
}
