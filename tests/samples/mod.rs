//! The fabrics of real sites. docs/testing.md says where their files come from.

mod hosts;
mod topologies;
