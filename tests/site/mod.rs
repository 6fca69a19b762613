//! fabrictop beside a site's other tools: ibqueryerrors, OpenSM's files and Prometheus.

mod clearing;
mod differences;
mod errors;
mod opensm_files;
mod serve;
