//! Faults by short names, for stories that are told through the program's own entry.

use crate::rig::Rig;

/// The switch's end of the link of `login01`, from which we look.
pub const OWN_LINK: &str = "leaf1/9";

impl Rig {
    pub fn count(&self, port: &str, counter: &str, amount: u64) {
        self.inject(&format!("{{ fault = 'add', port = '{port}', counter = '{counter}', amount = {amount} }}"));
    }

    pub fn symbol_errors(&self, port: &str, amount: u64) {
        self.count(port, "SymbolErrorCounter", amount);
    }

    pub fn drop_link(&self, port: &str, times: u32) {
        for _ in 0..times {
            self.inject(&format!("{{ fault = 'pull', port = '{port}', seconds = 1 }}"));
            self.wait("10s");
        }
    }

    pub fn reboot(&self, node: &str) {
        self.inject(&format!("{{ fault = 'reboot', node = '{node}', seconds = 20 }}"));
        self.wait("1m");
    }

    pub fn load(&self, port: &str, share: f64) {
        self.inject(&format!("{{ fault = 'load', port = '{port}', share = {share:.1} }}"));
    }
}

/// A cluster that has run for an hour, whose firmware tells nothing, and that `command` has looked at once.
pub fn after_a_look(command: &str) -> Rig {
    let rig = Rig::new();
    rig.inject("{ fault = 'registers', node = '*', how = 'refused' }");
    rig.wait("1h");
    rig.run(command).gives(0);
    rig
}
