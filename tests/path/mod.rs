//! The way between hosts: routes, a scope's further links, and congestion's cause.

mod commands;
mod congestion;
mod dashboard;
mod lab;
mod routes;
mod scope;
