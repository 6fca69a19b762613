//! What each key does in a dialog or a prompt.

use std::{sync::Arc, time::Duration};

use crossterm::event::{KeyEvent, KeyModifiers};

use super::{App, Content, Effect};
use crate::{
    fabric::{Text, hostlist::Hostlist},
    health::{path::Rails, verification::Verification},
    ui::{
        details::path::PathPage,
        dialog::{self, Dialog, Purpose},
        keys::{Action, Need},
        theme::Tone,
    },
    units,
    workers::Request,
};

/// Room for the host names of a large job, pasted one to a line.
const LONGEST_ANSWER: usize = 1 << 18;
const DAY: Duration = Duration::from_hours(24);

impl App {
    /// Pasted text goes into a prompt, and is never taken for keys.
    pub fn paste(&mut self, pasted: &str) {
        match &mut self.dialog {
            Some(Dialog::Prompt(_, typed)) if typed.len() + pasted.len() <= LONGEST_ANSWER => {
                typed.push_str(&Text::from(pasted.replace(char::is_whitespace, " ")));
            }
            Some(Dialog::Prompt(..)) => {
                self.refuse(format!("That is too long: a prompt takes {} KiB.", LONGEST_ANSWER >> 10))
            }
            _ => {}
        }
    }

    pub(super) fn type_key(&mut self, key: KeyEvent) {
        if let Some(character) = key.code.as_char()
            && !key.modifiers.contains(KeyModifiers::CONTROL)
        {
            self.paste(&character.to_string());
        }
    }

    pub(super) fn answer(&mut self, action: Action) {
        let Some(dialog) = &mut self.dialog else { return };
        match (dialog, action) {
            (_, Action::Back) => self.dialog = None,
            (_, Action::Confirm) => self.confirm(),
            (Dialog::Reset(reset), Action::Toggle) => reset.traffic = !reset.traffic,
            (Dialog::Reset(reset), Action::OtherEnd) => reset.both_ends = !reset.both_ends,
            (Dialog::Sort(names, cursor), Action::Move(motion)) => cursor.step(motion, names.len()),
            (Dialog::Subnets(ports, cursor), Action::Move(motion)) => cursor.step(motion, ports.len()),
            (Dialog::Subnets(ports, cursor), Action::Subnets) => cursor.index = (cursor.index + 1) % ports.len(),
            (Dialog::Suppress(cursor), Action::Move(motion)) => cursor.step(motion, dialog::suppressible().len()),
            (Dialog::Suppress(cursor), Action::Toggle) => {
                let counter = dialog::suppressible()[cursor.index];
                self.scene.edit(|query| query.suppressed.set(counter, !query.suppressed.contains(counter)));
            }
            (Dialog::Prompt(Purpose::Mute { for_good, .. }, _), Action::Toggle) => *for_good = !*for_good,
            (Dialog::Prompt(_, typed), Action::Erase) => _ = typed.pop(),
            (Dialog::Prompt(_, typed), Action::EraseAll) => typed.clear(),
            _ => {}
        }
    }

    fn confirm(&mut self) {
        match self.dialog.take() {
            // A seek that was under way may have ended since the dialog opened.
            Some(Dialog::Reset(reset)) => match self.lacking(Need::Writable) {
                Some(why) => self.refuse(why),
                None => {
                    self.resume();
                    self.request(Request::Reset(reset.order()));
                    self.say(Tone::Plain, "Resetting; the result follows from a fresh read.");
                }
            },
            Some(Dialog::Subnets(mut ports, cursor)) => {
                let port = ports.swap_remove(cursor.index);
                if port != self.latest.origin.device {
                    self.effects.push(Effect::Subnet(port));
                }
            }
            Some(Dialog::Sort(_, cursor)) => self.sort_by(cursor.index),
            Some(Dialog::Prompt(purpose, typed)) => {
                if let Err(fault) = self.apply(&purpose, typed.trim()) {
                    self.refuse(fault);
                    self.dialog = Some(Dialog::Prompt(purpose, typed));
                }
            }
            Some(Dialog::Suppress(_)) | None => {}
        }
    }

    /// An answer that will not do gives the reason, and stays to be mended.
    fn apply(&mut self, purpose: &Purpose, answer: &str) -> Result<(), String> {
        match purpose {
            Purpose::Filter => {
                self.scene.edit(|query| answer.clone_into(&mut query.choices_mut().filter));
                self.selection().release();
            }
            Purpose::Scope => {
                if self.seek_job_named_in(answer)? {
                    return Ok(());
                }
                let hostlist = Some(answer).filter(|answer| !answer.is_empty()).map(str::parse::<Hostlist>);
                let hostlist = hostlist.transpose().map_err(|fault| format!("No scope was set: {fault}."))?;
                self.scene.edit(|query| (query.scope, query.job) = (hostlist, None));
                self.selection().release();
            }
            Purpose::Trace => {
                let rails =
                    Rails::find_in(&self.scene.unscoped, answer).ok_or("Give both ends, with a space between.")?;
                let rails = rails.map_err(|fault| format!("No path: {fault}."))?;
                self.resume();
                self.open(Content::Path(Arc::new(PathPage::new(&self.scene, rails))));
            }
            Purpose::Mute { .. } if answer.is_empty() => {
                return Err("Give a reason, for whoever finds this muted.".to_owned());
            }
            Purpose::Mute { finding, for_good } => {
                // Or the cursor would follow it to the end of the list, and the worst would scroll away.
                self.selection().release();
                self.resume();
                self.request(Request::Mute {
                    id: finding.id.clone(),
                    reason: answer.into(),
                    lasting: (!for_good).then_some(DAY),
                });
            }
            Purpose::Maintenance { nodes, is_open: true } if answer.is_empty() => {
                self.resume();
                self.request(Request::EndWindow(nodes.clone()));
            }
            Purpose::Maintenance { nodes, .. } => {
                let (time, reason) = answer.split_once(' ').unwrap_or((answer, "no reason given"));
                let lasting =
                    units::parse_duration(time).ok().filter(|span| !span.is_zero() && time.parse::<f64>().is_err());
                let lasting = lasting.ok_or("Begin with a time such as 90m or 2h.")?;
                self.resume();
                self.request(Request::OpenWindow { nodes: nodes.clone(), reason: reason.trim().into(), lasting });
            }
            // Someone who answers the question in words may be saying no.
            Purpose::Repair(..) if !["", "y", "yes"].contains(&answer.to_lowercase().as_str()) => {
                return Err("Enter alone marks the repair, and Esc cancels.".to_owned());
            }
            &Purpose::Repair(port, _) => {
                self.resume();
                self.request(Request::Repaired(port));
            }
            &Purpose::Verify(port) => {
                let given = units::parse_duration(answer).ok();
                let span = if answer.is_empty() { Some(Verification::DEFAULT_DURATION) } else { given };
                let span = span.filter(|span| !span.is_zero()).ok_or("Give a time such as 90s, 30m or 2h.")?;
                // The verdict stands near the top of the port's page.
                self.selection().cursor.index = 0;
                self.resume();
                self.request(Request::Verify(Some((port, span))));
            }
        }
        Ok(())
    }
}
