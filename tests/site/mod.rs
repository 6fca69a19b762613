//! fabrictop beside a site's other tools: ibqueryerrors, OpenSM's files and Prometheus.

mod clearing;
mod diagnostics;
mod differences;
mod doctor;
mod errors;
mod opensm_files;
mod ports;
mod serve;
